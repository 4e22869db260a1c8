"""Days as JSON, in the row format of the Grid Dispatch data set: `id`, `world` and `reference`."""

import hashlib
import json
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from gridzoo.core.errors import InputError, Schema, unknown_name, validated
from gridzoo.core.text_files import read_text
from gridzoo.data.bundled import DATA_FOLDER
from gridzoo.grid.plants import Battery, Plants, fleet_of_curves
from gridzoo.tasks.base import Instance
from gridzoo.tasks.unit_commitment.day import (
    DEMAND,
    HOURS,
    N_UNITS,
    NEVER,
    RENEWABLES,
    CommitmentDay,
    DayLabels,
    price_fields,
)

FIXED_DAYS_FILE = DATA_FOLDER / "commitment_test_days.jsonl.gz"
MAX_FILE_MB = 500  # unpacked; a row takes about 10 kB
MAX_ROW_MB = 1
CURVE_POINTS = 4
Amount = Annotated[float, Field(ge=0, le=1e9)]
Duration = Annotated[int, Field(ge=0, le=900)]
Series = Annotated[list[Amount], Field(min_length=HOURS, max_length=HOURS)]
_PLANT_FIELDS = {
    "ramp": "ramp_mw",
    "ramp_su": "start_cap_mw",
    "ramp_sd": "stop_cap_mw",
    "min_up": "min_up_hours",
    "min_down": "min_down_hours",
    "lead": "lead_hours",
    "startup_cost": "startup_cost",
}


class ThermalUnit(Schema):
    id: str
    kind: str = ""
    pmin: Amount
    pmax: Amount
    ramp: Amount
    ramp_su: Amount
    ramp_sd: Amount
    min_up: Duration
    min_down: Duration
    lead: Duration
    startup_cost: Amount
    curve: list[tuple[Amount, Amount]] = Field(min_length=1, max_length=CURVE_POINTS)

    @model_validator(mode="after")
    def _curve_is_convex_and_spans_the_range(self) -> Self:
        mw, cost = np.array(self.curve).T
        if (mw[0], mw[-1]) != (self.pmin, self.pmax) or (np.diff(mw) <= 0).any() or not self.pmax:
            raise InputError(f"the curve of {self.id} must rise from pmin to a pmax above 0")
        if (np.diff(np.diff(cost) / np.diff(mw), prepend=0) < -1e-6).any():
            raise InputError(f"the curve of {self.id} must be convex, and must not fall")
        return self


class Storage(Schema):
    power: Amount
    energy: Amount
    eff: float = Field(gt=0, le=1)
    soc0: float = Field(ge=0, le=1)


class CommitmentInstance(Schema):
    ba: str = ""
    date: str = ""
    step: Literal[4] = 4
    units: list[ThermalUnit] = Field(min_length=1, max_length=N_UNITS)
    battery: Storage
    demand: Series
    demand_da: Series
    renew: Series
    renew_da: Series
    trips: dict[str, Annotated[int, Field(ge=0, lt=HOURS)]] = Field(default={})
    init_on: dict[str, bool]
    init_p: dict[str, Amount]
    forecast: Literal["blended", "corrected"] = "blended"  # published rows do not say

    @model_validator(mode="after")
    def _maps_fit_the_units(self) -> Self:
        ids = [unit.id for unit in self.units]
        if len(set(ids)) < len(ids):
            raise InputError("two units have the same id")
        unknown = [name for name in (*self.trips, *self.init_on, *self.init_p) if name not in ids]
        if unknown:
            raise unknown_name("unit", unknown[0], ids)
        for unit in self.units:
            if unit.id not in self.init_on:
                raise InputError(f"init_on lacks {unit.id}")
            if self.init_on[unit.id] and not unit.pmin <= self.init_p.get(unit.id, -1) <= unit.pmax:
                raise InputError(f"{unit.id} is on, so its init_p must be from {unit.pmin:g} to {unit.pmax:g}")
        return self


class _Record(BaseModel):
    """Keys that gridzoo has no use for are passed over."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class Moves(_Record):
    at: int
    actions: list[Any]


class StoredPlay(_Record):
    cost: float = Field(ge=0)
    shed_mwh: float = Field(ge=0)
    actions: list[Moves] | None = None

    def orders_at(self, hour: int) -> list[Any]:
        return [order for moves in self.actions or () if moves.at == hour for order in moves.actions]


class Reference(StoredPlay):
    baselines: dict[str, StoredPlay] = Field(default={})
    lower_bound: float | None = None


class Row(_Record):
    format: Literal[1] = 1
    id: str
    world: CommitmentInstance
    reference: Reference | None = None


def read_rows(path: Path) -> list[Row]:
    """A file with one JSON object a line. It may be gzipped."""
    try:
        text = read_text(path, MAX_FILE_MB)
    except (OSError, EOFError, zlib.error, UnicodeError, InputError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    rows: dict[str, Row] = {}
    for number, line in enumerate(text.split("\n"), 1):
        place = f"{path}, line {number}"
        if len(line) > MAX_ROW_MB * 10**6:
            raise InputError(f"{place}: each line must be one JSON object, of up to {MAX_ROW_MB} MB")
        if line.strip():
            try:
                given = json.loads(line)
            except (ValueError, RecursionError):
                raise InputError(f"{place}: each line must be one JSON object") from None
            row = validated(Row, given, place)
            if row.id in rows:
                raise InputError(f"{place}: the id {row.id!r} is used twice")
            rows[row.id] = row
    if not rows:
        raise InputError(f"{path}: the file has no rows")
    return list(rows.values())


def day_of(instance: CommitmentInstance) -> CommitmentDay:
    """A batch of one. A smaller fleet is padded with units that can never run."""
    units = instance.units
    ids = tuple(unit.id for unit in units)

    def padded(values: list[Any], filler: Any = 0) -> np.ndarray:
        return np.array([values + [filler] * (N_UNITS - len(units))])

    curves = [unit.curve + unit.curve[-1:] * (CURVE_POINTS - len(unit.curve)) for unit in units]
    plants = Plants(
        fleet_of_curves(padded(curves, [(0, 0)] * CURVE_POINTS)),
        **{name: padded([getattr(unit, key) for unit in units]) for key, name in _PLANT_FIELDS.items()},
    )
    return CommitmentDay(
        labels=np.array([DayLabels(instance.ba, instance.date, ids, tuple(unit.kind for unit in units))]),
        plants=plants,
        battery=Battery(
            power_mw=np.array([instance.battery.power]),
            energy_mwh=np.array([instance.battery.energy]),
            efficiency=np.array([instance.battery.eff]),
        ),
        initial_charge=np.array([instance.battery.soc0]),
        initially_on=padded([instance.init_on[name] for name in ids], False),
        initial_output_mw=padded([instance.init_p[name] if instance.init_on[name] else 0.0 for name in ids]),
        day_ahead_mw=np.array([[instance.demand_da, instance.renew_da]]),
        actual_mw=np.array([[instance.demand, instance.renew]]),
        trip_hour=padded([instance.trips.get(name, NEVER) for name in ids], NEVER),
        blends_forecast=np.array([instance.forecast == "blended"]),
        **price_fields(plants),
    )


def instance_of(day: CommitmentDay) -> Instance:
    """What `CommitmentInstance` reads, for a batch of one."""
    labels = day.labels[0]
    fleet = day.plants.fleet
    points_mw = np.column_stack([fleet.pmin_mw[0], fleet.segment_mw[0]]).cumsum(axis=1)
    costs = np.column_stack([fleet.cost_at_pmin[0], (fleet.segment_mw * fleet.segment_price)[0]]).cumsum(axis=1)
    columns = {key: getattr(day.plants, name)[0].tolist() for key, name in _PLANT_FIELDS.items()}
    units = []
    for unit, (name, kind) in enumerate(zip(labels.unit_ids, labels.unit_kinds, strict=True)):
        points = dict(zip(points_mw[unit].round(8).tolist(), costs[unit].round(8).tolist(), strict=True))
        timing = {key: column[unit] for key, column in columns.items()}
        curve = [list(point) for point in points.items()]
        units.append({"id": name, "kind": kind, "pmin": min(points), "pmax": max(points), **timing, "curve": curve})

    def by_unit(values: np.ndarray) -> dict[str, Any]:
        return dict(zip(labels.unit_ids, values[0].tolist(), strict=False))

    return {
        "ba": labels.area,
        "date": labels.date,
        "step": 4,
        "units": units,
        "battery": {
            "power": day.battery.power_mw.item(),
            "energy": day.battery.energy_mwh.item(),
            "eff": day.battery.efficiency.item(),
            "soc0": day.initial_charge.item(),
        },
        "demand": day.actual_mw[0, DEMAND].tolist(),
        "demand_da": day.day_ahead_mw[0, DEMAND].tolist(),
        "renew": day.actual_mw[0, RENEWABLES].tolist(),
        "renew_da": day.day_ahead_mw[0, RENEWABLES].tolist(),
        "trips": {name: hour for name, hour in by_unit(day.trip_hour).items() if hour != NEVER},
        "init_on": by_unit(day.initially_on),
        "init_p": by_unit(day.initial_output_mw),
        "forecast": "blended" if day.blends_forecast[0] else "corrected",
    }


def instance_key(instance: Instance) -> str:
    return hashlib.sha256(json.dumps(instance, sort_keys=True).encode()).hexdigest()[:32]
