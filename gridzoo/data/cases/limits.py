"""How large a case may be."""

from pathlib import Path

from gridzoo.core.errors import InputError

MAX_FILE_MB = 200  # the largest public case, of 82,000 buses, takes about 20
MAX_UNPACKED_MB = 2000  # of series: a year of hours for 28,000 loads and units
MAX_BUSES = 200_000


def check_file_size(path: Path) -> None:
    files = [*path.glob("*.csv"), *path.glob("*.json")] if path.is_dir() else [path]
    if sum(file.stat().st_size for file in files) > MAX_FILE_MB * 1e6:
        raise InputError(f"the file is larger than the limit of {MAX_FILE_MB} MB")


def check_unpacked_size(n_numbers: int) -> None:
    if 8 * n_numbers > MAX_UNPACKED_MB * 1e6:
        raise InputError(f"unpacked, its series are larger than the limit of {MAX_UNPACKED_MB:,} MB")


def check_bus_count(n_buses: int) -> None:
    if n_buses > MAX_BUSES:
        raise InputError(f"the case has {n_buses:,} buses, past the limit of {MAX_BUSES:,}")
