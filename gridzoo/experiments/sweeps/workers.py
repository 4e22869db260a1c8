"""Where a sweep's runs happen: in processes of this machine, or on a Dask cluster."""

import os
import signal
import threading
import time
from contextlib import suppress
from typing import Protocol

import joblib
import psutil
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from gridzoo.core.errors import InputError, needs_extra
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.sweeps.config import Job
from gridzoo.experiments.sweeps.jobs import do_job, do_job_elsewhere, is_finished

_THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
CLUSTER_SLICE_SECONDS = 60.0  # how often a run on a cluster sends its checkpoint home


class Workers(Protocol):
    count: int

    def finish(self, job: Job, run: RunFolder) -> None:
        """Blocks until the run is whole. Up to `count` threads call it."""

    def close(self) -> None:
        """Stops whatever is running."""


class LocalWorkers:
    """Each has its own pool of one process, so that its death takes no other run with it."""

    def __init__(self, count: int | None, threads: int) -> None:
        self.count = count or max(1, joblib.cpu_count() // threads)
        self._variables = dict.fromkeys(_THREAD_VARIABLES, str(threads))
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._is_open = True

    def finish(self, job: Job, run: RunFolder) -> None:
        own = threading.get_ident()
        if own not in self._pools and self._is_open:
            self._pools[own] = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=self._variables)
        try:
            self._pools[own].submit(do_job, job, run.path.resolve()).result()
        except BrokenProcessPool:
            self._pools.pop(own, None)
            raise RuntimeError("its worker was killed, or ran out of memory") from None

    def close(self) -> None:
        self._is_open = False
        for pool in list(self._pools.values()):
            pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """A worker leaves Ctrl-C to the sweep, and ends when the sweep does, however that happens."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            sweep = psutil.Process(parent)  # on Windows, `os.getppid` goes on naming a parent that has died
            while sweep.is_running() and sweep.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class ClusterWorkers:
    def __init__(self, count: int | None, address: str) -> None:
        with needs_extra("cluster"):
            from distributed import Client
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        self.count = count or max(1, len(self._client.nthreads()))

    def finish(self, job: Job, run: RunFolder) -> None:
        while not is_finished(job, run):
            future = self._client.submit(_unpacked, _Parcel(job, run.packed(), CLUSTER_SLICE_SECONDS), pure=False)
            run.unpack(future.result())

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()


class _Parcel:
    """Dask looks inside dicts and dataclasses for tasks of its own, and leaves other objects alone."""

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments


def _unpacked(parcel: _Parcel) -> dict[str, bytes]:
    return do_job_elsewhere(*parcel.arguments)  # type: ignore[arg-type]
