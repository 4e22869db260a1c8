"""NodalPricing: say what each bus's price is and which lines cause it, without being shown the dispatch."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gridzoo.core.batch import Batch, Bools, Floats, Ints
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError, validated
from gridzoo.core.rows import pick, place, total
from gridzoo.grid.interface import loading
from gridzoo.grid.limits import LineLimits
from gridzoo.solvers.problems.dispatch import optimal_dispatch
from gridzoo.tasks import sampling
from gridzoo.tasks.answerable import AnswerableTask, Grade
from gridzoo.tasks.base import Info, Instance, State, Transition, action_box
from gridzoo.tasks.nodal_pricing import text
from gridzoo.tasks.nodal_pricing.dynamics import Prices, marginal_units, prices_from_choice
from gridzoo.tasks.nodal_pricing.instances import one_right_answer
from gridzoo.tasks.nodal_pricing.rubric import IDENTITIES, judge
from gridzoo.tasks.observation import as_observation, observation_box
from gridzoo.tasks.sampling import Filters
from gridzoo.tasks.single_period.case_instances import CHORDS, CaseHours, CaseOptions
from gridzoo.tasks.single_period.instances import RandomHours
from gridzoo.tasks.single_period.observation import WorstLines
from gridzoo.tasks.single_period.scenario import Scenario
from gridzoo.tasks.single_period.text import GridInstance, describe_scenario

_MEDIUM = RandomHours(
    buses=(4, 10),
    units=(3, 5),
    max_lines=14,
    tight_chance=0.5,
    tight_limit=(0.07, 0.27),
    mesh=(1, 0),
    has_bridges=False,
    directed=True,
    max_units=5,
    capacity=(1.8, 2.8),
    most_pmin=0.0,
    mw_decimals=0,
)
_GENERATED = {
    "easy": replace(_MEDIUM, buses=(4, 5), units=(3, 3), tight_chance=0.25, tight_limit=(0.15, 0.40)),
    "medium": _MEDIUM,
    "hard": replace(_MEDIUM, buses=(7, 10), units=(5, 5), mesh=(3, 0), tight_chance=0.8),
}
# On `medium`, the chance of keeping an instance: a row for 0, 1 and more binding lines, in range and out of range.
_KEPT = np.array([[0.72, 1.0], [0.66, 1.0], [0.7, 1.0]])
_LINES_SHOWN = 6


@dataclass(frozen=True, eq=False)
class PricedHour(Batch):
    scenario: Scenario
    is_bus: Bools  # (batch, buses): False for padding
    truth: Prices
    marginal: Bools  # (batch, units)
    binding_count: Floats
    out_of_range: Bools  # some price lies outside the range of offers


@dataclass(frozen=True, eq=False)
class PricingState(State):
    hour: PricedHour
    line_order: Ints  # (batch, lines): what each entry of the action votes for
    unit_order: Ints
    spare_lines: int  # entries of the action beyond the lines of a given instance

    def action_for(self, binding: Bools, marginal: Bools) -> Floats:
        spare = np.zeros((len(binding), self.spare_lines))
        return np.hstack([pick(binding, self.line_order), spare, pick(marginal, self.unit_order)]) * 2 - 1


def _offer_range(scenario: Scenario) -> tuple[Floats, Floats]:
    price = np.where(
        scenario.fleet.present, scenario.fleet.segment_price[..., 0], scenario.fleet.segment_price[:, :1, 0]
    )
    return price.min(axis=1, keepdims=True), price.max(axis=1, keepdims=True)


def _uniform_price(state: PricingState) -> Floats:
    """No line binds, and merit order's marginal unit sets every price."""
    marginal = np.arange(state.unit_order.shape[1]) == state.hour.scenario.merit_order()[1][:, None]
    return state.action_for(np.zeros(state.line_order.shape, dtype=bool), marginal)


def _cheapest_relief(state: PricingState) -> Floats:
    """The most overloaded line binds, with the unit that relieves it most cheaply in a swap with the marginal one."""
    scenario, worst = state.hour.scenario, state.line_order[:, :1]
    fleet, (output_mw, last) = scenario.fleet, scenario.merit_order()
    line_loading = pick(loading(scenario.grid, scenario.flow_mw(output_mw)), worst)
    factors = scenario.grid.line_factors(worst, fleet.bus)[..., 0] * np.sign(line_loading)
    relief, price = pick(factors, last[:, None]) - factors, fleet.segment_price[..., 0]
    can_help = np.where(relief > 0, output_mw < fleet.pmax_mw, output_mw > fleet.pmin_mw) & (np.abs(relief) > 1e-6)
    relief_price = np.where(can_help, (price - pick(price, last[:, None])) / np.where(can_help, relief, 1), np.inf)
    binds, units = (np.abs(line_loading) > 1) & can_help.any(axis=1, keepdims=True), np.arange(price.shape[1])
    marginal = (units == last[:, None]) | (binds & (units == relief_price.argmin(axis=1)[:, None]))
    return state.action_for(binds & (np.arange(state.line_order.shape[1]) == worst), marginal)


def _band_clipped(task: "NodalPricing", state: PricingState) -> Info:
    """The truth, with prices clipped to the range of offers. It peeks, so it is a yardstick and no rival."""
    lmp = state.hour.truth.lmp.clip(*_offer_range(state.hour.scenario))
    return task.grade(state, replace(state.hour.truth, lmp=lmp, congestion=lmp - lmp[:, :1])).result


class NodalPricing(AnswerableTask[PricingState]):
    """Give each bus's price, and the binding lines that cause it."""

    revision = 2
    options_schema = CaseOptions
    options: CaseOptions
    draw_operations = 10_000
    rubric: ClassVar = {"format": 0.10, "consistency": 0.15, "binding_set": 0.15, "prices": 0.45, "shadow_prices": 0.15}
    baselines: ClassVar = {
        "uniform-price": _uniform_price,
        "cheapest-relief": _cheapest_relief,
        "reference": lambda state: state.action_for(state.hour.truth.binding, state.hour.marginal),
    }
    reply_baselines: ClassVar = {"band-clipped": _band_clipped}
    peeking_baselines = ("band-clipped", "reference")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._hours: RandomHours | CaseHours
        if self.options.case is None:
            self._hours = _GENERATED[self.options.difficulty]
            self._n_lines, self._n_units = self._hours.max_lines, self._hours.max_units
        else:
            self._hours = CaseHours(self.options)
            # Equal offers would leave more than one right answer.
            self._hours.stress = replace(self._hours.stress, offer_jitter=max(self._hours.stress.offer_jitter, 0.02))
            sample = _with_flat_offers(self._hours.sample(1))
            self._n_lines, self._n_units = self._hours.network.n_lines, sample.fleet.bus.shape[1]
            self.block_size = self.block_size_for(self._n_lines + 30 * self._n_units)
        self._view = WorstLines(self._n_units, _LINES_SHOWN)
        self.observation_space = observation_box(self._view.size + self._n_lines)
        self.action_space = action_box(self._n_lines + self._n_units)

    @staticmethod
    def classes(results: Info) -> dict[str, Bools]:
        count = results["binding_count"]
        return {
            "uncongested": count == 0,
            "one binding line": count == 1,
            "two or more": count >= 2,
            "out of range": results["out_of_range"],
        }

    def draw(self, draws: Draws) -> PricingState:
        return self._start(sampling.draw_accepted(draws, self._propose))

    def _propose(self, draws: Draws) -> tuple[PricedHour, Filters]:
        scenario = self._hours.draw(draws)
        if self.options.case is not None:
            return self._solved(_with_flat_offers(scenario))
        hour, filters = self._solved(scenario)
        price = np.sort(np.where(scenario.fleet.present, scenario.fleet.segment_price[..., 0], np.nan))
        filters = {"offers differ by 1 $/MWh": total(np.diff(price) < 1) == 0, **filters}
        if self.options.difficulty == "medium":
            chance = _KEPT[np.minimum(hour.binding_count, 2).astype(np.int64), hour.out_of_range * 1]
            filters["it is not thinned out"] = draws.uniform(0, 1) < chance
        if self.options.difficulty == "hard":
            filters["two or more lines bind"] = hour.binding_count >= 2
        return hour, filters

    def _solved(self, scenario: Scenario) -> tuple[PricedHour, Filters]:
        best = optimal_dispatch(LineLimits(scenario.grid), scenario.fleet, scenario.load_mw, self.options.solver)
        truth = Prices.consistent(scenario, best.energy_price, best.mu)
        is_bus = np.arange(truth.lmp.shape[1]) < np.broadcast_to(scenario.grid.n_buses, len(truth))[:, None]
        low, high = _offer_range(scenario)
        out_of_range = total((truth.lmp < low - 0.01) | (truth.lmp > high + 0.01)) > 0
        marginal = marginal_units(scenario, best.dispatch_mw)
        hour = PricedHour(scenario, is_bus, truth, marginal, total(truth.binding), out_of_range)
        return hour, one_right_answer(scenario, best, truth.lmp)

    def _start(self, hour: PricedHour) -> PricingState:
        scenario = hour.scenario
        sizes = np.abs(loading(scenario.grid, scenario.flow_mw(scenario.merit_order()[0])))
        line_order = (-sizes.round(6)).argsort(axis=1, kind="stable")
        features, unit_order = self._view.observe(scenario, LineLimits(scenario.grid), line_order)
        spare = np.zeros((len(sizes), max(self._n_lines - sizes.shape[1], 0)))
        observation = as_observation(features, 2 * np.hstack([pick(sizes, line_order), spare]) - 2)
        return PricingState(observation, hour, line_order, unit_order, spare.shape[1])

    def answer_for(self, state: PricingState, action: Floats) -> Prices:
        line_votes = place(action[:, : state.line_order.shape[1]], state.line_order)
        unit_votes = place(action[:, self._n_lines :], state.unit_order)
        return prices_from_choice(state.hour.scenario, line_votes, unit_votes)

    def examples(self, state: PricingState) -> Info:
        truth = {"lmp": state.hour.truth.lmp, "mu": state.hour.truth.mu}
        return super().examples(state) | state.hour.scenario.arrays() | truth

    def shared_arrays(self, state: PricingState) -> Info:
        return state.hour.scenario.shared_arrays()

    def step(self, state: PricingState, action: Floats) -> Transition[PricingState]:
        grade = self.grade(state, self.answer_for(state, action))
        return self.final_step(state, grade.result["score"] - 1.0, grade)

    def grade(self, state: PricingState, answer: Prices) -> Grade:
        hour = state.hour
        broken, parts, price_error = judge(hour.scenario.grid, hour.is_bus, hour.truth, answer)
        measures = {
            "price_error": price_error,
            "binding_count": hour.binding_count.copy(),
            "out_of_range": hour.out_of_range.copy(),
        }
        return Grade(self.scored(*parts, **measures), dict(zip(IDENTITIES, broken, strict=True)), 4.0 - 4.0 * parts[0])

    def explain(self, grade: Grade) -> str:
        result = grade.result
        if grade.violation[0]:
            return " ".join(sentence for sentence, broken in grade.faults.items() if broken[0])
        if result["binding_set"][0] < 1:
            return "Consistent, but these are not the binding lines."
        return f"Consistent, with the right binding lines. Mean price error: {result['price_error'][0]:.2f} $/MWh."

    def reference_answer(self, state: PricingState) -> Prices:
        return state.hour.truth

    def load(self, instance: Instance, draws: Draws) -> PricingState:
        given = validated(GridInstance, instance, "instance")
        hour, filters = self._solved(_with_flat_offers(given.scenario(self._n_units, 1), self._n_units))
        for name, passes in filters.items():
            if not passes[0]:
                fault = (
                    "no dispatch meets the load" if name == next(iter(filters)) else f"it fails the test that {name}"
                )
                raise InputError(f"instance: {fault}, so it has no one right answer")
        return self._start(hour)

    def describe(self, state: PricingState) -> Instance:
        return describe_scenario(state.hour.scenario)

    def statement(self, instance: Instance) -> str:
        return text.statement(instance)

    def reply_format(self, instance: Instance) -> str:
        return text.reply_format(instance)

    def read_reply(self, state: PricingState, reply: dict[str, Any]) -> Prices:
        return text.read_prices(reply, state.hour.scenario)

    def write_reply(self, state: PricingState, answer: Prices) -> dict[str, Any]:
        return text.write_prices(answer, state.hour.scenario)


def _with_flat_offers(scenario: Scenario, min_units: int = 0) -> Scenario:
    """Each segment as a unit of its own, since it is a segment that sets a price."""
    if scenario.demand_mw.shape[1] > 1:
        raise InputError("NodalPricing needs a connected network, as its prices refer to bus 0")
    fleet = scenario.fleet.in_chords(CHORDS) if scenario.fleet.is_curved else scenario.fleet
    return Scenario.on(scenario.grid, fleet.segments_as_units(min_units), scenario.load_mw)
