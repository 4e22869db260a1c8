"""A market's options. `docs/market.md` says what each means."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from gridzoo.core.errors import InputError, Schema
from gridzoo.tasks.single_period.case_instances import ProfileOptions

USUAL_PRICE_CAP = 1000.0  # $/MWh
Megawatts = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class StoreOptions(Schema):
    bus: int | str  # as the case names it
    power_mw: float = Field(gt=0, le=1e6)
    energy_mwh: float = Field(gt=0, le=1e9)
    efficiency: float = Field(default=1.0, gt=0, le=1)  # of a round trip


class MarketOptions(ProfileOptions):
    # Who bids.
    owners: dict[str, list[int]] | None = Field(default=None, min_length=1)  # each firm's units
    storage: list[StoreOptions] | None = Field(default=None, max_length=1000)  # by default, the case's own
    marginal_costs: list[list[float]] | None = None  # per unit: a polynomial in MW, highest power first
    ramp_rate_fraction: float = Field(default=0.5, ge=0)  # of pmax, per half-hour
    ramp_up_mw: Megawatts | list[Megawatts] | None = None  # for every unit or for each, in place of the fraction
    ramp_down_mw: Megawatts | list[Megawatts] | None = None
    # The rules.
    n_segments: int = Field(default=3, ge=1, le=20)
    max_markup: float = Field(default=2.0, gt=0, le=100)
    settlement: Literal["uniform", "pay-as-bid"] = "uniform"
    contract_share: Share | dict[str, Share] = 0.0  # for every firm, or by its name
    price_cap: float | None = Field(default=None, gt=0, le=1e6)  # by default, USUAL_PRICE_CAP
    price_floor: float = Field(default=-100.0, le=0, ge=-1e6)
    periods: int = Field(default=48, ge=1, le=2016)
    period_hours: float = Field(default=0.5, gt=0, le=24)
    lmp_history_len: int = Field(default=4, ge=0, le=48)
    # The load and the grid.
    demand_elasticity: float = Field(default=0.0, ge=-10, le=10)  # of either sign: demand falls as the price rises
    reference_price: float = Field(default=25.0, gt=0, lt=USUAL_PRICE_CAP)  # up to which the whole load is wanted
    demand_scale: float = Field(default=1.0, gt=0, le=100)
    line_scale: float = Field(default=1.0, gt=0)

    @field_validator("period_hours")
    @classmethod
    def _is_whole_minutes(cls, hours: float) -> float:
        """0.0833 stands for five minutes."""
        minutes = 5 * round(hours * 12)
        if minutes == 0 or abs(60 * hours - minutes) > 0.25:
            raise InputError(f"a period must last a multiple of five minutes, and {hours:g} h does not")
        return minutes / 60

    @property
    def period_minutes(self) -> int:
        return round(60 * self.period_hours)
