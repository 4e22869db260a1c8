"""Units and replies as JSON holds them: the parts that every task's format shares."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from gridzoo.core.batch import Floats
from gridzoo.core.errors import InputError, Schema
from gridzoo.grid.fleet import Fleet

MAX_MAGNITUDE = 1e9
Number = Annotated[float, Field(strict=True, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
_NUMBERS = TypeAdapter(list[Number])


class Segment(Schema):
    up_to_mw: Number
    cost: Number  # $/MWh


class Offer(Schema):
    """What a unit may add to its one price. That price then holds for output up to its minimum."""

    segments: list[Segment] = Field(default=[], max_length=1000)
    fixed_cost: Number = 0.0  # $/h
    quadratic_cost: Annotated[Number, Field(ge=0)] = 0.0  # $/MW^2h, times the square of the whole output


class Unit(NamedTuple):
    bus: int
    pmin_mw: float
    pmax_mw: float
    price: float
    offer: Offer


OFFER_RULE = (
    " A unit with segments prices each MW above its minimum by the segment that it falls in: a segment runs "
    "from the end of the one before, or from the minimum, to its up_to_mw. A fixed_cost, in $/h, is always paid."
)
CURVE_RULE = " A unit with a quadratic_cost also costs that times the square of its output, in $/h."


def read_fleet(units: Sequence[Unit], min_units: int, min_segments: int) -> Fleet:
    """A batch of one, padded to at least the given sizes."""
    n_segments = max(min_segments, *(len(unit.offer.segments) for unit in units))
    n_padding = max(min_units - len(units), 0)
    padded = [*units, *[Unit(0, 0.0, 0.0, 0.0, Offer())] * n_padding]
    steps = np.array([_steps(unit, number, n_segments) for number, unit in enumerate(padded, start=1)])
    pmin_mw = np.array([unit.pmin_mw for unit in padded], dtype=float)
    cost_at_pmin = np.array([unit.offer.fixed_cost + unit.price * unit.pmin_mw for unit in padded])
    # A fleet measures from the minimum: q p^2 = q pmin^2 + 2 q pmin (p - pmin) + q (p - pmin)^2.
    quadratic_cost = np.array([unit.offer.quadratic_cost for unit in padded])
    return Fleet(
        bus=np.array([unit.bus for unit in padded], dtype=np.int64),
        present=np.arange(len(padded)) < len(units),
        pmin_mw=pmin_mw,
        pmax_mw=np.array([unit.pmax_mw for unit in padded], dtype=float),
        cost_at_pmin=cost_at_pmin + quadratic_cost * pmin_mw**2,
        segment_mw=steps[:, 0].copy(),
        segment_price=steps[:, 1] + (2 * quadratic_cost * pmin_mw)[:, None],
    ).with_quadratic_cost(quadratic_cost)[None]


def _steps(unit: Unit, number: int, n_segments: int) -> tuple[Floats, Floats]:
    """The widths and the prices of its segments, and then of empty ones."""
    if unit.pmin_mw > unit.pmax_mw:
        raise InputError(f"instance: unit {number} has a minimum output above its maximum")
    steps = [(step.up_to_mw, step.cost) for step in unit.offer.segments] or [(unit.pmax_mw, unit.price)]
    ends_mw, prices = np.array(steps + steps[-1:] * (n_segments - len(steps)), dtype=float).T
    widths_mw = np.diff(ends_mw, prepend=unit.pmin_mw)
    if ends_mw[-1] != unit.pmax_mw or widths_mw.min() < 0 or (np.diff(prices) < 0).any():
        raise InputError(f"instance: unit {number}'s segments must rise in MW and price, to its maximum")
    return widths_mw, prices


def describe_fleet(fleet: Fleet, price_key: str, pmin_key: str, pmax_key: str) -> list[dict[str, Any]]:
    """The units of a batch of one, under the key names of a task's published format."""
    units = []
    arrays = (
        fleet.pmin_mw,
        fleet.pmax_mw,
        fleet.cost_at_pmin,
        fleet.segment_mw,
        fleet.segment_price,
        fleet.quadratic_cost,
    )
    for pmin_mw, pmax_mw, cost_at_pmin, widths_mw, prices, quadratic_cost in zip(
        *(array[0][fleet.present[0]].tolist() for array in arrays), strict=True
    ):
        unit = {price_key: prices[0], pmin_key: pmin_mw, pmax_key: pmax_mw}
        if quadratic_cost:
            cost_at_pmin -= quadratic_cost * pmin_mw**2
            prices = [round(price - 2 * quadratic_cost * pmin_mw, 10) + 0.0 for price in prices]
            unit |= {price_key: prices[0], "quadratic_cost": quadratic_cost}
        if any(widths_mw[1:]):
            ends_mw = (pmin_mw + np.cumsum(widths_mw)).round(9).clip(pmin_mw, pmax_mw).tolist()
            unit["segments"] = [
                {"up_to_mw": end_mw, "cost": price}
                for end_mw, price, width_mw in zip(ends_mw, prices, widths_mw, strict=True)
                if width_mw > 0
            ]
            unit["segments"][-1]["up_to_mw"] = pmax_mw
        if fixed_cost := round(cost_at_pmin - prices[0] * pmin_mw, 9):
            unit["fixed_cost"] = fixed_cost
        units.append(unit)
    return units


def offer_rule(units: Sequence[dict[str, Any]]) -> str:
    """The sentences that a statement needs if any of these units has more than one price."""
    keys = {key for unit in units for key in unit}
    return (OFFER_RULE if keys & {"segments", "fixed_cost"} else "") + (CURVE_RULE if "quadratic_cost" in keys else "")


def read_numbers(values: object, count: int, name: str, padded_to: int) -> Floats:
    """A reply's list of exactly `count` finite numbers, as a batch of one."""
    if not isinstance(values, list) or len(values) != count:
        raise InputError(f"{name} must be a list of {count} numbers")
    try:
        return np.array([_NUMBERS.validate_python(values) + [0.0] * (padded_to - count)])
    except ValidationError:
        raise InputError(f"{name} must hold only finite numbers, of size {MAX_MAGNITUDE:g} or less") from None


def write_numbers(values: Floats) -> list[Any]:
    """Rounded only enough to drop floating-point crumbs."""
    return (values.round(9) + 0.0).tolist()


def one_per_line(records: Sequence[dict[str, Any]]) -> str:
    """The records share their first key, which nothing inside one has. One call of `dumps` is far quicker than many."""
    first_key = json.dumps(next(iter(records[0]))) if records else ""
    return json.dumps(records)[1:-1].replace(f"}}, {{{first_key}", f"}}\n{{{first_key}")
