"""Finding and reading a model's answer."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridzoo
from gridzoo.registry import TASKS, task_class
from gridzoo.tasks.answerable import AnswerableTask

PROBLEMS = {
    env_id: gridzoo.make_problem(env_id, seed=7) for env_id in TASKS if issubclass(task_class(env_id), AnswerableTask)
}
every_problem = pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)


def with_first_number(reply, text):
    def replace(value):
        return [replace(value[0]), *value[1:]] if isinstance(value, list) else "@"

    answer = json.loads(reply)
    key = next(iter(answer))
    return json.dumps(answer | {key: replace(answer[key])}).replace('"@"', text)


@every_problem
@pytest.mark.parametrize(
    "template",
    [
        "RIGHT",
        "Here it is:\n```json\nRIGHT\n```\nHope that helps!",
        "First WRONG, but on reflection RIGHT",
        r'With $\frac{a}{b}$, a 5" pipe and a stray { or }: RIGHT \text{MW} {}',
        'The answer: "RIGHT".',
        'RIGHT {"confidence": "high"}',
        '{"draft": [1, 2, ... no wait. RIGHT',
        r"\boxed{RIGHT}",
        '{"draft": [1, ... no.\n\\boxed{RIGHT}',
        '{"draft": [1, ... no.\nRIGHT }',
        'RIGHT then a cut-off {"a": [1,',
        "[" * 100_000 + "RIGHT",
        '{"a":' * 100_000 + "\nRIGHT",
    ],
    ids=lambda template: template[:30],
)
def test_the_last_valid_top_level_object_counts(problem, template):
    right = problem.reference_reply
    reply = template.replace("RIGHT", right).replace("WRONG", with_first_number(right, "9999"))
    assert problem.grade(reply).score == pytest.approx(1)


@every_problem
def test_extra_fields_are_ignored_and_an_earlier_answer_is_not_a_hedge(problem):
    right = problem.reference_reply
    assert problem.grade(
        right[:-1] + ', "why": "merit } order {", "total_cost": 5, "more": {"a": []}}'
    ).score == pytest.approx(1)
    assert problem.grade(right + with_first_number(right, "9999")).score < 0.5
    assert problem.grade(f'{{"answer": {right}}}').score == 0


@every_problem
@pytest.mark.parametrize(
    "number",
    [
        "NaN",
        "Infinity",
        "1e999",
        "1e300",
        "9" * 400,
        "9" * 5000,
        "true",
        "null",
        '"1"',
        "[1]",
        "[" * 5000 + "]" * 5000,
        "1, 2",
    ],
    ids=lambda number: number[:12],
)
def test_a_malformed_answer_scores_0_on_every_part(problem, number):
    verdict = problem.grade(with_first_number(problem.reference_reply, number))
    assert verdict.score == 0
    assert set(verdict.parts.values()) == {0}
    assert verdict.reason.startswith("Not graded")


def test_economic_dispatch_wants_exactly_the_units_names():
    problem = PROBLEMS["gridzoo/EconomicDispatch-v0"]
    answer = json.loads(problem.reference_reply)
    assert problem.grade(json.dumps(answer | {"G99": 0})).score == 0
    assert problem.grade(json.dumps(dict(list(answer.items())[1:]))).score == 0


@every_problem
@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(data=st.data())
def test_no_text_breaks_the_grader(problem, data):
    right = problem.reference_reply
    pieces = st.sampled_from(['{"', *'{}[]",:\\\n', right, right[:-1], right[1:], "-1e9", "NaN"]) | st.text(max_size=4)
    assert 0 <= problem.grade("".join(data.draw(st.lists(pieces, max_size=20)))).score <= 1
