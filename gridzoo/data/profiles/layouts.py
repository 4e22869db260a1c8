"""Which columns of a table hold what: gridzoo's own names, those of operators' downloads, and those a user gives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gridzoo.core.errors import InputError, unknown_name

Stamps = Literal["start", "end"]
# Each kind of power, and its column in the frame that `read_profile` returns.
POWER = {"demand": "demand_mw", "forecast": "demand_forecast_mw", "wind": "wind_mw", "solar": "solar_mw"}
UNTITLED = "the first column"  # stands in for its empty title


@dataclass(frozen=True)
class Layout:
    """Columns are patterns over `column_name`. Where each area has columns of its own, {area} stands for its name."""

    time: tuple[str, ...]
    demand: str
    forecast: str | None = None
    wind: str | None = None
    solar: str | None = None
    area_column: str | None = None
    also_has: tuple[str, ...] = ()  # what tells it from other files
    area_names: str = ".+"
    total_area: str | None = None
    stamps: Stamps | None = None  # None: as the times show
    clock: str | None = None  # of times with no offset. None: the user's time zone
    timezone: str | None = None  # whose midnight starts a day, if not the clock's
    dayfirst: bool | None = None  # where the dates themselves leave it open
    decimal: str | None = None  # likewise


OWN = Layout(("time",), "demand_mw", "demand_forecast_mw", "wind_mw", "solar_mw", area_column="area")
_ENTSOE_CLOCKS = {"cet_cest": "Europe/Brussels", "eet_eest": "Europe/Athens", "wet_west": "Europe/Lisbon", "utc": "UTC"}
# fmt: off
OPERATORS = {
    "AEMO": Layout(
        ("settlementdate",), "totaldemand", area_column="region",
        stamps="end", clock="Australia/Brisbane", dayfirst=True, decimal=".",
    ),
    "EIA-930": Layout(
        ("utc_time_at_end_of_hour",), "demand_mw", "demand_forecast_mw",
        "net_generation_mw_from_wind", "net_generation_mw_from_solar", area_column="balancing_authority",
        stamps="end", clock="UTC", dayfirst=False, decimal=".",
    ),
    **{
        f"ENTSO-E, {name}": Layout(
            (f"(time|mtu)_{name}",), "actual_total_load_mw(_{area})?", "day_ahead_total_load_forecast_mw(_{area})?",
            area_column="area", stamps="start", clock=clock, dayfirst=True, decimal=".",
        )
        for name, clock in _ENTSOE_CLOCKS.items()
    },
    "entsoe-py": Layout(("time",), "actual_load", "forecasted_load", decimal="."),
    "ERCOT": Layout(
        ("hour_?end(ing)?",), "{area}", also_has=("ercot",), total_area="ercot",
        stamps="end", clock="America/Chicago", dayfirst=False, decimal=".",
    ),
    "gridstatus": Layout(("interval_start",), "load", also_has=("interval_end",), stamps="start", decimal="."),
    "NESO": Layout(("settlement_date", "settlement_period"), "nd", clock="Europe/London", dayfirst=True),
    "NYISO": Layout(
        ("time_stamp",), "(integrated_)?load", area_column="name", also_has=("ptid",),
        stamps="start", clock="America/New_York", dayfirst=False, decimal=".",
    ),
    "Open Power System Data": Layout(
        ("utc_timestamp",), "{area}_load_actual_entsoe_transparency", "{area}_load_forecast_entsoe_transparency",
        "{area}_wind_generation_actual", "{area}_solar_generation_actual", stamps="start", clock="UTC", decimal=".",
    ),
    "PJM": Layout(
        ("datetime_beginning_utc",), "mw", area_column="load_area",
        stamps="start", clock="UTC", timezone="America/New_York", dayfirst=False, decimal=".",
    ),
    "RTS-GMLC": Layout(("year", "month", "day", "period"), "{area}", area_names=r"\d+", decimal="."),
}
# fmt: on
# Other names for the optional columns of gridzoo's own layout, and words that hint at one.
_UNIT = "(_[kmg]wh?)?"
_NEAR_NAMES = {
    "forecast": f"((demand|load)_forecast|forecast(ed)?(_demand|_load)?){_UNIT}",
    "wind": f"wind(_power|_generation)?{_UNIT}",
    "solar": f"(solar|pv|solar_pv)(_power|_generation)?{_UNIT}",
}
_HINTS = {"forecast": "forecast|fcst", "wind": "wind(?!ow)", "solar": r"solar|(^|_)pv(_|$)"}


@dataclass(frozen=True)
class Columns:
    """A layout as one header has it."""

    layout: Layout
    places: dict[str, list[int]]  # of time, area_column and each kind of power that there is
    area: str | None  # whose rows to take
    guessed: tuple[str, ...] = ()  # kinds of power found under a near name
    unread: tuple[int, ...] = ()  # places that hint at a kind of power that was not found


def column_name(cell: object) -> str:
    """'Demand (MW)' is demand_mw."""
    return re.sub(r"[\W_]+", "_", str(cell).lower()).strip("_")


def find_columns(header: Sequence[str], named: Mapping[str, Sequence[str]], area: str | None) -> Columns | None:
    """None if this row is no header. What the user has `named` takes the place of the layout's columns."""
    names = [column_name(cell) if cell else "" for cell in header]
    if header and header[0] == UNTITLED and "time" not in names and not _layout_of(names):
        names[0] = "time"  # pandas writes an index with no name so
    layout = _layout_of(names) or OWN
    places = {role: [_place(name, header, names) for name in given] for role, given in named.items()}
    is_own = layout is OWN
    time = [place for pattern in layout.time for place in _places(pattern, names)]
    has_demand = "demand" in named or _fits(replace(layout, time=()), names)
    if not (has_demand and places.setdefault("time", time)) or -1 in places["time"] + places.get("demand", []):
        return None
    for role, given in named.items():
        if -1 in places[role]:
            raise unknown_name("column", given[places[role].index(-1)], filter(None, header))
    if places["time"] != time:
        layout = replace(layout, stamps=None, clock=None)

    areas = [] if "demand" in named else _areas_with_columns(layout, names)
    own_area = choose_area(areas, column_name(area) if area else layout.total_area) if areas else ""
    is_other_series = "demand" in named and "{area}" in layout.demand  # so whose forecast goes with it is not known
    for role in (*POWER, "area_column"):
        if getattr(layout, role) and not is_other_series:
            places.setdefault(role, _places(getattr(layout, role).format(area=own_area), names))
    for role, found in places.items():
        for place in found:
            if role not in named and names.count(names[place]) > 1:
                raise InputError(f"the column {names[place]} is given twice")
    columns = Columns(layout, {role: found for role, found in places.items() if found}, None if areas else area)
    return _with_near_names(columns, names, named) if is_own else columns


def choose_area(areas: Sequence[str], area: str | None) -> str:
    """In lower case."""
    keys = {name.lower() for name in areas}
    if area is None and len(keys) > 1:
        raise InputError(f"it holds several areas: choose one with area=, from {listed(areas)}")
    if area is not None and area.lower() not in keys:
        raise unknown_name("area", area, areas)
    return keys.pop() if area is None else area.lower()


def listed(names: Sequence[str], most: int = 40) -> str:
    """For a message of one line."""
    shown = [name[:60] if name.isprintable() else repr(name[:60]) for name in names[:most]]
    return ", ".join([*shown, "..."] if len(names) > most else shown)


def _places(pattern: str, names: Sequence[str]) -> list[int]:
    matches = re.compile(pattern).fullmatch
    return [place for place, name in enumerate(names) if name and matches(name)]


def _place(given: str, header: Sequence[str], names: list[str]) -> int:
    """Of a column that the user names, or -1. The exact spelling comes first."""
    found = [place for place, cell in enumerate(header) if cell == given]
    found = found or _places(re.escape(column_name(given)), names)
    if len(found) > 1:
        raise InputError(f"the column {given} is given twice")
    return found[0] if found else -1


def _layout_of(names: Sequence[str]) -> Layout | None:
    return next((layout for layout in (OWN, *OPERATORS.values()) if _fits(layout, names)), None)


def _fits(layout: Layout, names: Sequence[str]) -> bool:
    needed = (*layout.time, *layout.also_has, layout.demand.format(area=layout.area_names))
    return all(_places(pattern, names) for pattern in needed)


def _areas_with_columns(layout: Layout, names: Sequence[str]) -> list[str]:
    demand = re.compile(layout.demand.format(area=f"(?P<area>{layout.area_names})"))
    matches = (demand.fullmatch(name) for name in names if not re.fullmatch("|".join(layout.time), name))
    return [match["area"] for match in matches if match and match.groupdict().get("area")]


def _with_near_names(columns: Columns, names: Sequence[str], named: Mapping[str, Sequence[str]]) -> Columns:
    """A column that may be a forecast, wind or solar is read if its name is near enough, and else reported."""
    taken = {place for found in columns.places.values() for place in found}
    free = ["" if place in taken else name for place, name in enumerate(names)]
    absent = [role for role in _NEAR_NAMES if role not in columns.places and role not in named]
    near = {role: found for role in absent if len(found := _places(_NEAR_NAMES[role], free)) == 1}
    hinted = {place for role in absent if role not in near for place in _places(f".*({_HINTS[role]}).*", free)}
    return replace(columns, places=columns.places | near, guessed=tuple(near), unread=tuple(sorted(hinted)))
