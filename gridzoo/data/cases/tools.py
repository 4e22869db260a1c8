"""What the readers share: running another library on a user's data, and saying what it leaves out."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from gridzoo.core.errors import DataWarning, InputError, MissingExtraError


@contextmanager
def tool_reading(subject: str) -> Iterator[None]:
    """The library keeps quiet, and whatever it raises on bad data becomes one line."""
    silence = logging.NullHandler()
    logging.root.addHandler(silence)  # which also stops PyPSA from setting up logging for the whole program
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MissingExtraError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        raise InputError(f"not a readable {subject}: {type(error).__name__}: {cause:.200}") from error
    finally:
        logging.root.removeHandler(silence)


def report_cut_off_load(case: str, buses: Sequence[object] | np.ndarray, load_mw: ArrayLike) -> None:
    """`load_mw` is what the tool drops at each bus."""
    cut_off = np.flatnonzero(load_mw)
    if len(cut_off):
        named = ", ".join(str(buses[bus]) for bus in cut_off[:5]) + (" and others" if len(cut_off) > 5 else "")
        message = f"{case}: {np.sum(load_mw):,.6g} MW of load is cut off from the grid, and left out: at bus {named}"
        warnings.warn(message, DataWarning, stacklevel=2)
