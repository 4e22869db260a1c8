"""Results as tables. Every cell is printed as plain text, never as markup."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from gridzoo.experiments.evaluation.report import GameReport, Report
    from gridzoo.experiments.sweeps.config import Job
    from gridzoo.tasks.base import Task

_MAX_ROWS = 30


def print_environments(tasks: "Mapping[str, type[Task[Any]]]", cases: Sequence[str]) -> None:
    rows = [
        (env_id, (task.__doc__ or "").split("\n")[0], ", ".join(task.baseline_names()))
        for env_id, task in tasks.items()
    ]
    _print_table(["environment", "task", "baselines"], rows, text_columns=3)
    print(f"\nBundled cases: {', '.join(cases)}")


def print_jobs(jobs: "Sequence[Job]", states: Sequence[str]) -> None:
    rows = [
        (job.name, state, " ".join(f"{key}={value}" for key, value in job.settings.items()), job.config.steps)
        for job, state in zip(jobs, states, strict=True)
    ]
    _print_table(["run", "status", "settings", "steps"], rows, text_columns=3)
    print(f"\n{len(jobs):,} runs, of which {states.count('finished'):,} are finished")


def print_overview(page: Path, overview: Any) -> None:
    _print_table(*overview)
    print(f"\nThe whole report: {page}")


def print_reports(env_id: str, options: Mapping[str, Any], reports: Sequence[Any]) -> None:
    first = reports[0]
    notes = {key: value for key, value in first.notes.items() if not isinstance(value, list)}
    settings = ", ".join(f"{key}={value}" for key, value in ({"split": "test"} | dict(options) | notes).items())
    print(f"{env_id}, {settings}, {first.summary()['episodes']:,} episodes\n")
    if hasattr(first, "metrics"):
        _print_metrics(reports)
    else:
        _print_scores(reports, with_return=options.get("penalty") is False)
        if options.get("case") and first.versus and first.versus.baseline == "rule":
            print("On a case, rule may read the whole network, of which a policy is shown a part.")
    for key in first.notes.keys() - notes.keys():
        print(f"{key}: {first.notes[key]}")


def _number(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:z,.{decimals * (abs(value) < 1000)}f}"


def _print_metrics(reports: "Sequence[GameReport]") -> None:
    points = [report.curve_point() for report in reports]
    rows = [[name, *(_number(point[name], 3) for point in points)] for name in points[0]]
    _print_table(["metric", *(report.policy for report in reports)], rows)
    print(f"\n{reports[0].footnote}")


def _print_scores(reports: "Sequence[Report]", with_return: bool) -> None:
    first = reports[0]
    names = [f"{report.policy} *" if report.graded_as_reply else report.policy for report in reports]
    columns = {
        "policy": names,
        "score": [f"{report.mean_score:.3f}" for report in reports],
        "95% interval": ["{:.3f}-{:.3f}".format(*report.interval) for report in reports],
    }
    if first.versus:
        baseline, mean, *_ = first.versus
        columns[f"less {baseline}'s {mean:.3f}"] = [each.versus.in_words() if each.versus else "-" for each in reports]
    if first.feasible_share is None:
        columns["median"] = [f"{report.median_score:.3f}" for report in reports]
    else:
        columns["feasible"] = [f"{report.feasible_share:.1%}" for report in reports]
        columns["mean gap"] = ["-" if each.mean_gap is None else f"{each.mean_gap:.2%}" for each in reports]
        columns["worst gap"] = ["-" if each.worst_gap is None else f"{each.worst_gap:.2%}" for each in reports]
    if with_return:
        columns["return"] = [_number(report.mean_return, 4) for report in reports]
    columns["constraint cost"] = [_number(report.mean_constraint_cost, 2) for report in reports]
    for name in first.measures:
        columns[f"mean {first.measure_labels[name]}"] = [_number(each.measures.get(name), 3) for each in reports]
    _print_table(list(columns), zip(*columns.values(), strict=True))
    if first.by_class:
        print("\nMean / median score by class:\n")
        headers = [f"{name} ({scores['share']:.0%})" for name, scores in first.by_class.items()]
        found = [
            {kind: "{mean:.3f} / {median:.3f}".format(**scores) for kind, scores in each.by_class.items()}
            for each in reports
        ]
        cells = [[own.get(kind, "-") for kind in first.by_class] for own in found]
        _print_table(["policy", *headers], [[name, *row] for name, row in zip(names, cells, strict=True)])
    print()
    if first.versus:
        print("Differences are from the best simple baseline, episode by episode, with their 95% intervals.")
    if "feasible" in columns:
        print("Gaps are to the optimal cost, over the feasible episodes.")
    if any(each.graded_as_reply for each in reports):
        print("* Graded as a reply or as orders, not through the action space.")


def print_first(headers: Sequence[str], rows: Sequence[Sequence[Any]], text_columns: int = 1) -> None:
    """The start of a table that may be long, or nothing if it is empty."""
    if rows:
        print()
        _print_table(headers, rows[:_MAX_ROWS], text_columns)
    if len(rows) > _MAX_ROWS:
        print(f"and {len(rows) - _MAX_ROWS:,} more: --json gives them all")


def _print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        table.add_column(header, justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:z,.2f}" if isinstance(cell, float) else str(cell) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a pipe gets one line per row
    console.print(table)
