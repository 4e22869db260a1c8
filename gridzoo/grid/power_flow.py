"""DC power flow on one network of any size, by a sparse factorisation.

With incidence C and susceptances b: flow = b (C angle) and injection = C' flow.
Each island's reference bus has angle 0 and absorbs that island's imbalance.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from gridzoo.core.batch import Floats, Ints
from gridzoo.core.compiled import compiled, inlined
from gridzoo.core.errors import InputError

_MAX_DENSE_BUSES = 400  # up to here, a product with the whole PTDF beats two sparse triangular solves
_MAX_KEPT_ENTRIES = 20_000_000  # 160 MB
_BLOCK = 32

Entries = tuple[Ints, Ints, Floats]  # rows, columns and values, in the order of their use


class PowerFlow:
    """The linear map from injections to flows. A line of zero susceptance is open."""

    def __init__(self, n_buses: int, from_bus: Ints, to_bus: Ints, susceptance: Floats, reference_bus: int) -> None:
        lines = np.arange(len(from_bus))
        self.incidence = sparse.csr_array(
            (np.repeat([1.0, -1.0], len(lines)), (np.tile(lines, 2), np.concatenate([from_bus, to_bus]))),
            shape=(len(lines), n_buses),
        )
        self.flow_per_angle = (sparse.diags_array(susceptance) @ self.incidence).tocsr()
        closed = abs(self.incidence[susceptance != 0])
        _, self.island = connected_components(closed.T @ closed, directed=False)
        self.reference_buses = np.unique(self.island, return_index=True)[1]
        self.reference_buses[self.island[reference_bus]] = reference_bus

        # A reference bus's row and column are replaced by the equation "its angle is 0".
        is_reference = np.isin(np.arange(n_buses), self.reference_buses)
        free = sparse.diags_array(1.0 - is_reference)
        self._flow_per_free_angle = (self.flow_per_angle @ free).tocsr()
        laplacian = free @ self.incidence.T @ self._flow_per_free_angle + sparse.diags_array(1.0 * is_reference)
        try:
            self._factors = splu(laplacian.tocsc(), permc_spec="MMD_AT_PLUS_A")
        except RuntimeError:
            raise InputError("the network has no DC power flow: its reactances cancel each other") from None
        self._is_small = n_buses <= _MAX_DENSE_BUSES
        self._rows_solved = 0

    @cached_property
    def ptdf(self) -> Floats:
        """(lines, buses): the flow per MW injected at a bus and taken out at its island's reference."""
        ptdf = self._solve_ptdf_rows(slice(None))
        ptdf.flags.writeable = False
        return ptdf

    def ptdf_rows(self, lines: Ints | slice) -> Floats:
        """Some rows of `ptdf`. A large network builds the others only once it has been asked for as many."""
        n_lines, n_buses = self.incidence.shape
        if self._is_small or (self._rows_solved >= n_lines and n_lines * n_buses <= _MAX_KEPT_ENTRIES):
            return self.ptdf[lines]
        rows = self._solve_ptdf_rows(lines)
        self._rows_solved += len(rows)
        return rows

    def flow_mw(self, injection_mw: Floats) -> Floats:
        """`injection_mw @ ptdf.T`, for one vector or a batch."""
        if self._is_small:
            return injection_mw @ self.ptdf.T
        flow_mw = self._solve(np.atleast_2d(injection_mw), self._to_flows, self.incidence.shape[0])
        return flow_mw[0] if injection_mw.ndim == 1 else flow_mw

    def weighted_ptdf(self, weights: Floats) -> Floats:
        """`weights @ ptdf` for (batch, lines) weights, by one solve each."""
        return self._angles(weights @ self._flow_per_free_angle)

    def _solve_ptdf_rows(self, lines: Ints | slice) -> Floats:
        # The Laplacian is symmetric, so one solve gives one line's row.
        return self._angles(self._flow_per_free_angle[lines].toarray())

    def _angles(self, injections: Floats) -> Floats:
        """(batch, buses). SuperLU's solve wakes BLAS threads for each tiny block, which stalls on a busy machine."""
        if self._is_small:
            return np.ascontiguousarray(self._factors.solve(injections.T).T)
        return self._solve(injections, self._to_angles, injections.shape[1])

    def _solve(self, injections: Floats, readout: Entries, width: int) -> Floats:
        """(batch, width): a sparse matrix times each row's angles."""
        result = np.empty((len(injections), width))
        _substitute(*self._triangles, readout, np.ascontiguousarray(injections, dtype=float), result)
        return result

    @cached_property
    def _to_angles(self) -> Entries:
        return self._readout(sparse.eye_array(self.incidence.shape[1]).tocoo())

    @cached_property
    def _to_flows(self) -> Entries:
        return self._readout(self._flow_per_free_angle.tocoo())

    def _readout(self, per_angle: sparse.coo_array) -> Entries:
        """With the factors' order of columns, and negated, as `_subtract` needs."""
        return per_angle.row.astype(np.int32), self._factors.perm_c[per_angle.col], -per_angle.data

    @cached_property
    def _triangles(self) -> tuple[Entries, Entries, Floats, Ints]:
        factors = self._factors
        pivots = factors.U.diagonal()
        lower, upper = sparse.tril(factors.L, -1).tocsr().tocoo(), sparse.triu(factors.U, 1).tocsr().tocoo()
        backwards = upper.row[::-1].copy(), upper.col[::-1].copy(), (upper.data / pivots[upper.row])[::-1].copy()
        return (lower.row, lower.col, lower.data), backwards, pivots, factors.perm_r


@compiled
def _substitute(
    lower: Entries, upper: Entries, pivots: Floats, rows: Ints, readout: Entries, injections: Floats, result: Floats
) -> None:
    """Solve L U x = b by substitution, and read it out. A block of the batch at a time stays in cache."""
    for start in range(0, len(result), _BLOCK):
        size = min(_BLOCK, len(result) - start)
        block = np.empty((len(pivots), size))
        for bus in range(len(pivots)):
            for each in range(size):
                block[rows[bus], each] = injections[start + each, bus]
        _subtract(lower, block, block)
        for row in range(len(pivots)):
            for each in range(size):
                block[row, each] /= pivots[row]
        _subtract(upper, block, block)
        read = np.zeros((result.shape[1], size))
        _subtract(readout, block, read)
        for each in range(size):
            for row in range(len(read)):
                result[start + each, row] = read[row, each]


@inlined
def _subtract(entries: Entries, source: Floats, target: Floats) -> None:
    for row, column, value in zip(*entries):  # noqa: B905
        for each in range(source.shape[1]):
            target[row, each] -= value * source[column, each]
