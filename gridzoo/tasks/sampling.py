"""Drawing instances until they pass their task's filters."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from gridzoo.core.batch import AnyBatch, Bools, Floats, concatenate
from gridzoo.core.draws import Draws
from gridzoo.core.errors import InputError

MAX_ATTEMPTS = 200
_TRIES_PER_ROUND = 128  # when few streams are left, each tries several attempts at once
_TRIES_GROWTH = 7  # but no more than this many for each that has failed
_TIER_SHARES = [0, 0.4, 0.4, 0.8, 0.8, 1]
_TIER_PRICES = [15, 30, 35, 60, 70, 130]

Filters = Mapping[str, Bools]  # what an instance must be, and which ones are


def draw_accepted(draws: Draws, propose: Callable[[Draws], tuple[AnyBatch, Filters]]) -> AnyBatch:
    """Each stream's first proposal that passes every filter. Attempt k draws from `draws.branch(k)`."""
    pending = np.arange(len(draws))
    accepted = []
    their_rows = []
    rejections: Counter[str] = Counter()
    attempt = 0
    while len(pending):
        if attempt == MAX_ATTEMPTS:
            name = rejections.most_common(1)[0][0]
            raise InputError(f"{MAX_ATTEMPTS} attempts gave no instance that passes the filter {name!r}")
        tries = max(1, min(_TRIES_PER_ROUND // len(pending), _TRIES_GROWTH * attempt, MAX_ATTEMPTS - attempt))
        attempts = np.tile(np.arange(attempt, attempt + tries), len(pending))
        proposals, filters = propose(draws[pending.repeat(tries)].branch(attempts))
        passes = np.ones(len(attempts), dtype=bool)
        for name, kept in filters.items():
            rejections[name] += int(np.count_nonzero(passes & ~kept))
            passes &= kept
        if attempt == 0 and passes.all():
            return proposals
        by_stream = passes.reshape(len(pending), tries)
        found = by_stream.any(axis=1)
        accepted.append(proposals[np.flatnonzero(found) * tries + by_stream[found].argmax(axis=1)])
        their_rows.append(pending[found])
        pending = pending[~found]
        attempt += tries
    return concatenate(accepted)[np.concatenate(their_rows).argsort()]


def tiered_prices(draws: Draws, n_units: int) -> Floats:
    """40% at 15-30, 40% at 35-60 and 20% at 70-130 $/MWh."""
    return np.interp(draws.uniform(0, 1, n_units), _TIER_SHARES, _TIER_PRICES).round(2)
