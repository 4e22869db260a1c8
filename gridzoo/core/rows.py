"""Operations along the short rows of a batch, where NumPy's own spend most of their time between rows."""

import numpy as np

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled, inlined

Ranking = tuple[Ints, Floats]  # indices, with -1 for an empty place, and their keys


def pick(values: np.ndarray, index: Ints) -> np.ndarray:
    """`values[b, index[b, k]]`."""
    count, width = values.shape[:2]
    return values.reshape(count * width, *values.shape[2:]).take(
        _flat_index(np.ascontiguousarray(index), width), axis=0
    )


@compiled
def _flat_index(index: Ints, width: int) -> Ints:
    flat = np.empty(index.shape, dtype=np.int64)
    for row in range(len(index)):
        for column in range(index.shape[1]):
            flat[row, column] = row * width + index[row, column]
    return flat


@compiled
def total(values: np.ndarray) -> Floats:
    """The sum of each row of a matrix."""
    sums = np.empty(len(values))
    for row in range(len(values)):
        running = 0.0
        for column in range(values.shape[1]):
            running += values[row, column]
        sums[row] = running
    return sums


@compiled
def total_by_group(values: Floats, group: Ints, n_groups: int) -> Floats:
    """(batch, n_groups) sums of (batch, k) `values` by their (batch or 1, k) `group`, such as a bus or an island."""
    if n_groups == 1:
        return total(values).reshape(-1, 1)
    sums = np.zeros((len(values), n_groups))
    for row in range(len(values)):
        for column in range(values.shape[1]):
            sums[row, group[min(row, len(group) - 1), column]] += values[row, column]
    return sums


@compiled
def total_outside(values: Floats, low: Floats, high: Floats, tolerance: float) -> Floats:
    """Each row's sum of the distances outside (batch or 1, k) ranges, leaving out those within `tolerance`."""
    sums = np.empty(len(values))
    for row in range(len(values)):
        running = 0.0
        limits = min(row, len(low) - 1)
        for column in range(values.shape[1]):
            distance = max(values[row, column] - high[limits, column], low[limits, column] - values[row, column])
            running += distance if distance > tolerance else 0.0
        sums[row] = running
    return sums


@compiled
def used_columns(values: Floats) -> Ints:
    """The columns in which some row has a number other than 0. NaN is no number."""
    uses = np.zeros(values.shape[1])
    for row in range(len(values)):
        for column in range(values.shape[1]):
            uses[column] += abs(values[row, column]) > 0
    return np.flatnonzero(uses)


@inlined
def clear_ranking(ranking: Ranking) -> None:
    for place in range(len(ranking[0])):
        ranking[0][place] = -1


@inlined
def rank(ranking: Ranking, index: int, key: float, tie: float) -> None:
    """Keep the indices of the highest keys so far, highest first. Within `tie`, the earlier leads."""
    indices, keys = ranking
    place = len(keys)
    while place > 0 and (indices[place - 1] < 0 or key > keys[place - 1] + tie):
        place -= 1
        if place + 1 < len(keys):
            indices[place + 1] = indices[place]
            keys[place + 1] = keys[place]
    if place < len(keys):
        indices[place] = index
        keys[place] = key


@compiled
def largest(values: Floats, count: int, tie: float = 1e-6) -> Ints:
    """The columns of each row's `count` largest values, largest first. Within `tie`, the earlier column leads."""
    columns = np.full((len(values), count), -1)
    keys = np.empty(count)
    for row in range(len(values)):
        ranking = columns[row], keys
        for column in range(values.shape[1]):
            rank(ranking, column, values[row, column], tie)
    return columns


@compiled
def place(values: Floats, index: Ints) -> Floats:
    """The inverse of `pick`, for an `index` that is a permutation of each row."""
    placed = np.empty(values.shape)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            placed[row, index[row, column]] = values[row, column]
    return placed
