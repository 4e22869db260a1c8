"""PyPSA's CSV folders and netCDF files, opened by PyPSA."""

from pathlib import Path
from typing import Any

from gridzoo.core.errors import InputError, needs_extra
from gridzoo.data.cases.limits import check_unpacked_size
from gridzoo.data.cases.tools import tool_reading


def open_pypsa(path: Path) -> Any:
    if path.is_dir() and not (path / "buses.csv").exists():
        raise InputError("it is a folder, and has no buses.csv as PyPSA's have")
    path = path.resolve()  # PyPSA would fetch a name that looks like a URL
    with tool_reading("PyPSA network"):
        with needs_extra("pypsa"):
            import pypsa
        with pypsa.option_context("general.allow_network_requests", False):  # or it asks for its latest version
            network = pypsa.Network()
            if path.is_dir():
                _check_headers(path, network)
                _check_series_lengths(path)
                network.import_from_csv_folder(path)
            else:
                _check_netcdf(path)
                network.import_from_netcdf(path)
    return network


def _check_netcdf(path: Path) -> None:
    with needs_extra("pypsa"):
        import netCDF4
    with netCDF4.Dataset(path) as dataset:
        if "buses_i" not in dataset.variables:
            raise InputError("it is a netCDF file, but has no buses as PyPSA's have")
        check_unpacked_size(sum(int(variable.size) for variable in dataset.variables.values()))


def _check_headers(folder: Path, network: Any) -> None:
    """PyPSA takes a header that it does not know for a label, and so would read a mistyped table as its defaults."""
    import pandas as pd

    for file in sorted(folder.glob("*.csv")):
        component, _, series = file.stem.partition("-")
        if component == "snapshots":
            known = ["snapshot", "objective", "stores", "generators"]
        elif component in network.components.keys():  # noqa: SIM118
            known = network.components[component].defaults.index.tolist()
        else:
            continue
        header = pd.read_csv(file, header=None, nrows=1, dtype=str, keep_default_na=False).iloc[0].tolist()
        if len(header) == 1 and (series or set(header[0]) & set(";\t|")):
            raise InputError(f"{file.name} must start with its columns' names, with commas between them")
        for column in () if series else header[1:]:
            meant = column.strip().lower().replace(" ", "_")
            if column not in known and meant in known and meant not in header:
                raise InputError(f"{file.name} has the column {column!r}, which PyPSA reads only as {meant!r}")


def _check_series_lengths(folder: Path) -> None:
    """PyPSA's own error names no file."""
    import pandas as pd

    snapshots = folder / "snapshots.csv"
    n_snapshots = len(pd.read_csv(snapshots, usecols=[0])) if snapshots.exists() else 1
    for file in sorted(folder.glob("*-*.csv")):
        if (folder / f"{file.stem.partition('-')[0]}.csv").exists():
            n_rows = len(pd.read_csv(file, usecols=[0]))
            if n_rows != n_snapshots:
                raise InputError(f"{file.name} has {n_rows} rows under its header, and snapshots.csv has {n_snapshots}")
