"""The idea of the grid tasks' `rule`: start at merit order, and relieve the overloads by the cheapest swaps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.core.rows import largest, pick, total
from gridzoo.grid.interface import overload_mw
from gridzoo.grid.limits import LineLimits
from gridzoo.tasks.single_period.observation import OVERLOAD_SCALE, ROOM_SCALE, SHARE_SCALE
from gridzoo.tasks.single_period.snapshot import Snapshot

_MOST_SWAPS = 600
_STEP = 0.25  # of the swap that would relieve most, so that other lines have their say before it goes too far
_SLIGHT_SHARE = 1e-4  # of the demand: an overload that may stay
_SLIGHT_MW = 0.05  # the same on a network
_NO_ROOM = 1e-9
_MOST_LOOKS = 8  # at a network's flows
_LINES_PER_LOOK = 24
_CHORDS = 4  # flat offers that stand for each segment of a curve


class Relieved(NamedTuple):
    """A dispatch after the swaps. Power is in MW, or in shares of the demand if it comes from an observation."""

    room_up: Floats  # (batch, units)
    room_down: Floats
    overload: Floats  # (batch, lines); negative where there is room


def relieve_shown_lines(seen: np.ndarray) -> Relieved:
    """From (batch,) records of `TightestLinesView.features`, with units and lines in their order."""
    room_up = seen["room_up"].astype(float) / ROOM_SCALE
    room_down = seen["room_down"].astype(float) / ROOM_SCALE
    overload = seen["overload"].astype(float) / OVERLOAD_SCALE
    factors = seen["factors"].astype(float) / SHARE_SCALE
    if "split_overload" in (seen.dtype.names or ()):
        # These lines are shown at a proportional split, so go back from it.
        span = room_up + room_down
        to_split = span * (total(room_down) / np.maximum(total(span), _NO_ROOM))[:, None] - room_down
        split_factors = seen["split_factors"] / SHARE_SCALE
        at_merit = seen["split_overload"] / OVERLOAD_SCALE - np.einsum("bu,bul->bl", to_split, split_factors)
        overload = np.hstack([overload, at_merit])
        factors = np.concatenate([factors, split_factors], axis=2)
    price = seen["premium"].astype(float)
    factors = np.ascontiguousarray(factors.transpose(0, 2, 1))
    island = np.zeros(price.shape[1], dtype=np.int64)
    for row in np.flatnonzero(overload.max(axis=1) > _SLIGHT_SHARE):
        _swap(price[row], island, room_up[row], room_down[row], overload[row], factors[row], _SLIGHT_SHARE)
    return Relieved(room_up, room_down, overload)


def relieve_network(snapshot: Snapshot, limits: LineLimits) -> Relieved:
    """On one network, with units and lines in its order."""
    fleet = snapshot.fleet
    offers = fleet.in_chords(_CHORDS) if fleet.is_curved else fleet
    count = len(offers)
    start_mw = fleet.pmin_mw[..., None] + offers.segment_mw.cumsum(axis=2) - offers.segment_mw
    taken_mw = (snapshot.merit_order_mw()[..., None] - start_mw).clip(0, offers.segment_mw).reshape(count, -1)
    spare_mw = offers.segment_mw.reshape(count, -1) - taken_mw
    price = offers.segment_price.reshape(count, -1).copy()
    excess_mw = relieve_offers(
        limits, fleet.bus[0], price, taken_mw, spare_mw, lambda: snapshot.flow_mw(offers.output_mw(taken_mw))
    )
    output_mw = offers.output_mw(taken_mw)
    return Relieved(fleet.pmax_mw - output_mw, output_mw - fleet.pmin_mw, excess_mw)


def relieve_offers(
    limits: LineLimits, bus: Ints, price: Floats, taken_mw: Floats, spare_mw: Floats, flows: Callable[[], Floats]
) -> Floats:
    """Move power between `taken_mw` and `spare_mw`, which are (batch, units x offers). Returns the overloads left.

    Each look at the present `flows` adds the tightest lines to a list.
    """
    grid = limits.grid
    n_offers = price.shape[1] // len(bus)
    island = grid.island[bus].repeat(n_offers)
    watched = np.zeros((len(price), 0), dtype=np.int64)  # rows of `limits`
    direction = watched_mw = np.zeros((len(price), 0))
    for look in range(_MOST_LOOKS + 1):
        flow_mw, rows = limits.tightest(flows())
        excess_mw = overload_mw(grid, flow_mw)
        overloaded = np.flatnonzero((excess_mw > _SLIGHT_MW).any(axis=1))
        if look == _MOST_LOOKS or not len(overloaded):
            break
        lines = largest(excess_mw, min(_LINES_PER_LOOK, limits.n_lines))
        is_forward = flow_mw - grid.flow_max_mw >= excess_mw
        direction = np.hstack([direction, np.where(pick(is_forward, lines), 1.0, -1.0)])
        watched = np.hstack([watched, pick(rows, lines)])
        watched_mw = np.hstack([watched_mw, pick(excess_mw, lines)])
        distinct = np.unique(watched[overloaded])
        table = limits.shift_factors(distinct, bus[None])[0].T  # shared, as one for each episode would be too large
        for row in overloaded:
            factors = (direction[row, :, None] * table[distinct.searchsorted(watched[row])]).repeat(n_offers, axis=1)
            _swap(price[row], island, spare_mw[row], taken_mw[row], watched_mw[row], factors, _SLIGHT_MW)
    return excess_mw


@compiled
def _swap(
    price: Floats, island: Ints, room_up: Floats, room_down: Floats, overload: Floats, factors: Floats, slight: float
) -> None:
    """Swap output between two offers of one episode, again and again. It updates the rooms and `overload`.

    An offer's strain is its flow on the overloaded lines, each weighted by its overload. `factors` is (lines, offers).
    """
    strain = np.empty(len(price))
    for swap in range(_MOST_SWAPS):
        if overload.max() <= slight:
            return
        strain[:] = 0
        for line in np.flatnonzero(overload > 0):
            for offer in range(len(price)):
                strain[offer] += overload[line] * factors[line, offer]
        is_here = island == island[np.abs(strain).argmax()]
        can_rise = is_here & (room_up > _NO_ROOM)
        can_fall = is_here & (room_down > _NO_ROOM)
        falls = int(np.where(can_fall, strain, -np.inf).argmax())
        most_relief = strain[falls] - np.where(can_rise, strain, np.inf).min()
        if not (can_fall[falls] and most_relief > 0):
            return
        # As the swaps run out, weak ones no longer count.
        least_relief = most_relief * ((swap + 1) / (_MOST_SWAPS + 1)) ** 2
        for _ in range(2):  # each picks the other, which is far quicker than trying every pair
            rises = _cheapest_partner(falls, 1.0, can_rise, price, strain, least_relief)
            falls = _cheapest_partner(rises, -1.0, can_fall, price, strain, least_relief)
        change = factors[:, rises] - factors[:, falls]
        best_size = (strain[falls] - strain[rises]) / (change**2 * (overload > 0)).sum()  # least squared overload
        size = min(_STEP * best_size, room_up[rises], room_down[falls])
        overload += size * change
        for offer, added in ((rises, size), (falls, -size)):
            room_up[offer] -= added
            room_down[offer] += added


@inlined
def _cheapest_partner(
    offer: int, sign: float, has_room: Bools, price: Floats, strain: Floats, least_relief: float
) -> int:
    """The one to rise (`sign` 1) or fall (-1) against `offer`, at the least cost for the strain that it takes away."""
    partner = offer
    least_cost = np.inf
    for other in range(len(price)):
        relief = sign * (strain[offer] - strain[other])
        if has_room[other] and relief >= least_relief:
            cost = sign * (price[other] - price[offer]) / relief
            if cost < least_cost:
                partner = other
                least_cost = cost
    return partner
