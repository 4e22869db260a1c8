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
from gridzoo.core.errors import InputError

_MAX_DENSE_BUSES = 400  # up to here, a product with the whole PTDF beats two sparse triangular solves
_MAX_KEPT_ENTRIES = 20_000_000  # 160 MB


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
        self._is_free = np.ones(n_buses)
        self._is_free[self.reference_buses] = 0
        grounded = self.flow_per_angle @ sparse.diags_array(self._is_free)
        laplacian = sparse.diags_array(self._is_free) @ self.incidence.T @ grounded
        self._flow_per_free_angle = grounded.tocsr()
        try:
            self._factors = splu(
                (laplacian + sparse.diags_array(1 - self._is_free)).tocsc(), permc_spec="MMD_AT_PLUS_A"
            )
        except RuntimeError:
            raise InputError("the network has no DC power flow: its reactances cancel each other") from None
        self._is_small, self._rows_solved = n_buses <= _MAX_DENSE_BUSES, 0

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
        return np.ascontiguousarray((self._flow_per_free_angle @ self._factors.solve(injection_mw.T)).T)

    def _solve_ptdf_rows(self, lines: Ints | slice) -> Floats:
        # The Laplacian is symmetric, so one solve gives one line's row.
        return np.ascontiguousarray(self._factors.solve(self._flow_per_free_angle[lines].toarray().T).T)
