"""One firm of the market, through its offers."""

from typing import ClassVar

from gridzoo.core.batch import Floats
from gridzoo.llm.problem import Verdict
from gridzoo.llm.session import Action, Session, Tool, Turn
from gridzoo.tasks.market.dynamics import TRUTHFUL
from gridzoo.tasks.market.instances import PERIODS
from gridzoo.tasks.unit_format import read_numbers

_OFFERS = {"type": "array", "items": {"type": "number"}, "description": "$/MWh for each segment, cheapest first."}


class BiddingSession(Session):
    tools: ClassVar = (Tool("offer", "Bid in the next half-hour's auction.", {"offers": _OFFERS}, ("offers",)),)
    reply_keys: ClassVar = ("offers",)
    max_turns = 2 * PERIODS

    def _opening(self) -> str:
        lowest, highest = (self._state.offers(bid)[0].round(2).tolist() for bid in (-1.0, 1.0))
        return (
            f"{self._task.statement(self._task.describe(self._state))} The segments split that range, and output up to "
            "your minimum always runs. The cheapest offers that the lines allow are accepted. Earn as much as you can: "
            "your profit is (price x output - true cost) x 0.5 h. "
            f"Your offers are held between {lowest} and {highest} $/MWh, and their markups are put in rising order.\n\n"
            f"{self._task.situation(self._state)}\n\nEach turn, call the offer tool, or end your reply with one JSON "
            f'object of the form {{"offers": [<$/MWh for each of the {len(lowest)} segments>]}}.'
        )

    def _act(self, action: Action) -> Turn:
        self._tool_of(action)
        exchange = self._state.market.exchange
        cost = exchange.segment_cost[self._state.firm]
        offers = read_numbers(action.get("offers"), len(cost), "offers", len(cost))
        return self._bid((2 * (offers - cost) / exchange.markup_range()[self._state.firm] - 1).clip(-1, 1))

    def _bid(self, bid: Floats) -> Turn:
        offered = self._state.offers(bid)[0].round(2).tolist()
        profit, info = self._follow(self._task.step(self._state, bid))
        said = f"You offered {offered} $/MWh, and earned {profit:,.0f} $.\n{self._task.situation(self._state)}"
        return Turn(said, Verdict(profit, {}, "This half-hour's profit, in dollars."), self.done, info)

    def _idle(self) -> None:
        self._bid(self._state.fixed_bid(TRUTHFUL))

    def _reason(self) -> str:
        return f"The day's profit was {self._state.profit[0]:,.0f} $."

    def reference_action(self) -> Action:
        return {"offers": self._state.offers(self._state.best_bid())[0].tolist()}
