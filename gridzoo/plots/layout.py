"""Where the buses of a grid go on the page, and where its labels fit."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from gridzoo.core.batch import Floats

_MOST_RELAXED_BUSES = 600
_PIVOTS = 40  # the buses from which a larger grid's distances are measured
_LEADER_PIXELS = 22  # from this far off, a line leads to the label


@lru_cache(maxsize=8)
def bus_positions(n_buses: int, ends: tuple[tuple[int, int], ...]) -> Floats:
    """(buses, 2) in the unit square, with distances that follow the count of lines between buses."""
    from_bus, to_bus = np.array(ends, dtype=np.int64).reshape(-1, 2).T
    graph = sparse.csr_array((np.ones(len(ends)), (from_bus, to_bus)), shape=(n_buses, n_buses))
    is_small = n_buses <= _MOST_RELAXED_BUSES
    pivots = np.arange(n_buses) if is_small else np.linspace(0, n_buses - 1, _PIVOTS).astype(int)
    hops = shortest_path(graph, directed=False, unweighted=True, indices=pivots).T
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    centred = hops**2 - (hops**2).mean(axis=0)  # classical multidimensional scaling gives the start
    left, sizes, _ = np.linalg.svd(centred - centred.mean(axis=1, keepdims=True), full_matrices=False)
    points = np.random.default_rng(0).normal(0, 0.05, (n_buses, 2))  # twins must not start on one spot
    points[:, : len(sizes[:2])] += left[:, :2] * np.sqrt(sizes[:2] / 2)
    weight = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    for _ in range(150 if is_small and n_buses > 1 else 0):  # stress majorisation, in half steps
        stretch = weight * hops / np.maximum(cdist(points, points), 1e-9)
        pulled = (weight - stretch) @ points + stretch.sum(axis=1, keepdims=True) * points
        points = (points + pulled / weight.sum(axis=1, keepdims=True)) / 2
    points -= points.min(axis=0)
    return points / np.maximum(points.max(axis=0), 1.0)


class Labels:
    """Each goes to the first of its places that is free and inside the axes, or is left out."""

    def __init__(self, axes: Axes) -> None:
        self._axes = axes
        self._taken: list[Bbox] = []

    def keep_clear(self, points: Floats, radius_pixels: float) -> None:
        self._taken += [Bbox([at - radius_pixels, at + radius_pixels]) for at in self._axes.transData.transform(points)]

    def put(self, words: str, places: Iterable[tuple[Floats, Floats]], **style: Any) -> None:
        """A place is a point, and the direction in pixels in which the label keeps off it."""
        box = {"facecolor": "white", "linewidth": 0, "pad": 1}
        text = self._axes.text(0, 0, words, ha="center", va="center", fontsize=9, bbox=box, zorder=6, **style)
        half = text.get_window_extent().size / 2 + 2  # with a margin, in pixels
        to_pixels = self._axes.transData
        for point, offset in places:
            centre = to_pixels.transform(point) + offset + np.sign(offset) * half
            extent = Bbox([centre - half, centre + half])
            if not extent.count_overlaps(self._taken) and self._axes.bbox.count_contains(extent.corners()) == 4:
                text.set_position(tuple(to_pixels.inverted().transform(centre)))
                self._taken.append(extent)
                if np.hypot(*offset) > _LEADER_PIXELS:
                    ends = np.transpose([point, text.get_position()])
                    self._axes.plot(*ends, color="black", linewidth=0.6, zorder=5, scalex=False, scaley=False)
                return
        text.remove()
