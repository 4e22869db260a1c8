"""Who owns which units, and so whose action bids each and who earns its profit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridzoo.core.batch import Bools, Floats, Ints
from gridzoo.core.errors import InputError, unknown_name
from gridzoo.solvers.problems.auction import SPREAD
from gridzoo.tasks.market.units import Units

NO_ONE = -1


@dataclass(frozen=True, eq=False)
class Firms:
    names: list[str]
    slots: Ints  # (firms, the most that one owns): its units in the order of its action, and then NO_ONE
    owner: Ints  # (units,): a firm, or NO_ONE

    @classmethod
    def of(cls, owners: dict[str, list[int]] | None, units: Units) -> "Firms":
        """By default each unit is a firm, but for a profile's wind and solar, which stand for many small owners."""
        if owners is None:
            owners = {f"genco_{unit}": [unit] for unit in np.flatnonzero(units.bus != SPREAD).tolist()}
        names = list(owners)
        owner = np.full(len(units), NO_ONE)
        for firm, (name, owned) in enumerate(owners.items()):
            if not owned:
                raise InputError(f"owners: {name} owns no unit")
            for unit in owned:
                if not 0 <= unit < len(units):
                    raise InputError(f"owners: {name} has unit {unit}, and the units are 0 to {len(units) - 1}")
                if owner[unit] != NO_ONE:
                    raise InputError(f"owners: unit {unit} is listed for {names[owner[unit]]}, and again for {name}")
                owner[unit] = firm
        most = max(map(len, owners.values()))
        return cls(names, np.array([owned + [NO_ONE] * (most - len(owned)) for owned in owners.values()]), owner)

    def __len__(self) -> int:
        return len(self.names)

    def number_of(self, name: str) -> int:
        if name not in self.names:
            raise unknown_name("firm", name, self.names)
        return self.names.index(name)

    def units_of(self, firm: int) -> Ints:
        return self.slots[firm][self.is_filled[firm]]

    @cached_property
    def is_filled(self) -> Bools:
        return self.slots != NO_ONE

    @cached_property
    def are_the_units(self) -> bool:
        """Whether firm i is unit i, so that there is nothing to gather or to sum."""
        return np.array_equal(self.slots, np.arange(len(self.owner))[:, None])

    @cached_property
    def _owns(self) -> Floats:
        return 1.0 * (self.owner[:, None] == np.arange(len(self)))

    @cached_property
    def _slot_of_unit(self) -> Ints:
        slot = np.zeros(len(self.owner), dtype=np.int64)
        slot[self.slots[self.is_filled]] = np.flatnonzero(self.is_filled)
        return slot

    def total(self, by_unit: Floats) -> Floats:
        """(..., firms) from (..., units), as a new array."""
        return by_unit.copy() if self.are_the_units else by_unit @ self._owns

    def mean(self, by_unit: Floats) -> Floats:
        return by_unit.copy() if self.are_the_units else by_unit @ (self._owns / self._owns.sum(axis=0))

    def by_slot(self, by_unit: np.ndarray, firms: slice = slice(None)) -> np.ndarray:
        """(batch, firms, slots, ...) from (batch, units, ...), with zeros for padding."""
        values = by_unit[:, self.slots[firms]]
        values[:, ~self.is_filled[firms]] = 0
        return values

    def by_unit(self, actions: Floats) -> Floats:
        """(batch, units, segments) from (batch, firms, slots x segments). What an unowned unit gets means nothing."""
        if self.are_the_units:
            return actions
        return actions.reshape(len(actions), self.slots.size, -1).take(self._slot_of_unit, axis=1)

    def as_actions(self, bids: Floats) -> Floats:
        """The inverse of `by_unit`."""
        return bids if self.are_the_units else self.by_slot(bids).reshape(len(bids), len(self), -1)
