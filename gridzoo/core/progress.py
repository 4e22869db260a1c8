"""Slow jobs on every core, with a progress bar on standard error."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

Result = TypeVar("Result")


def progress_bar(is_shown: bool = True) -> Progress:
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True, markup=False), disable=not is_shown, redirect_stdout=False)


def in_parallel(job: Callable[..., Result], arguments: Sequence[Sequence[Any]], description: str) -> Iterator[Result]:
    """`job(*each)` in order, on as many processes as `NUMBA_NUM_THREADS` allows."""
    import joblib

    from gridzoo.core.threads import usable_threads

    n_jobs = min(len(arguments), usable_threads())
    results = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)(
        joblib.delayed(job)(*each) for each in arguments
    )
    with progress_bar() as bar:
        yield from bar.track(results, len(arguments), description=description)
