"""One firm of the market, through its offers."""

from typing import Any, ClassVar

import numpy as np

from gridzoo.core.batch import Floats
from gridzoo.llm.problem import Verdict
from gridzoo.llm.session import Action, Session, Tool, Turn
from gridzoo.tasks.market.offers import TRUTHFUL
from gridzoo.tasks.unit_format import read_numbers

_OFFERS = {"type": "array", "items": {"type": "number"}, "description": "$/MWh for each segment, unit by unit."}


class BiddingSession(Session):
    tools: ClassVar = (Tool("offer", "Bid in the next auction.", {"offers": _OFFERS}, ("offers",)),)
    reply_keys: ClassVar = ("offers",)
    max_turns = 96  # two for each period

    def __init__(self, task: Any, start: Any) -> None:
        self.max_turns = 2 * task.options.periods
        super().__init__(task, start)

    def _opening(self) -> str:
        lowest, highest = (self._state.offers(bid).round(2).tolist() for bid in (-1.0, 1.0))
        return (
            f"{self._task.statement(self._task.describe(self._state))} A unit's segments split its range, and output "
            "up to its minimum always runs. The cheapest offers that the lines allow are accepted. Earn as much as you "
            f"can: your profit is (what you are paid - true cost) x {self._task.options.period_hours:g} h. "
            f"List your offers unit by unit, in the order above. They are held between {lowest} and {highest} $/MWh, "
            "and each unit's markups are put in rising order.\n\n"
            f"{self._task.situation(self._state)}\n\nEach turn, call the offer tool, or end your reply with one JSON "
            f'object of the form {{"offers": [<$/MWh for each of the {len(lowest)} segments>]}}.'
        )

    def _act(self, action: Action) -> Turn:
        self._tool_of(action)
        rules = self._state.market.exchange.rules
        own = self._state.own
        is_listed = np.arange(rules.cost.shape[1]) < rules.n_entries[own, None]
        count = int(is_listed.sum())
        places, segments = np.nonzero(is_listed)
        offers = rules.cost[None].copy()
        offers[:, own[places], segments] = read_numbers(action.get("offers"), count, "offers", count)
        return self._bid(self._state.as_action(rules.bids_for(offers)[:, own]))

    def _bid(self, bid: Floats) -> Turn:
        offered = self._state.offers(bid).round(2).tolist()
        profit, info = self._follow(self._task.step(self._state, bid))
        said = f"You offered {offered} $/MWh, and earned {profit:,.0f} $.\n{self._task.situation(self._state)}"
        return Turn(said, Verdict(profit, {}, "This period's profit, in dollars."), self.done, info)

    def _idle(self) -> None:
        self._bid(self._state.fixed_bid(TRUTHFUL))

    def _reason(self) -> str:
        return f"The day's profit was {self._state.profit[0]:,.0f} $."

    def reference_action(self) -> Action:
        return {"offers": self._state.offers(self._state.best_bid()).tolist()}
