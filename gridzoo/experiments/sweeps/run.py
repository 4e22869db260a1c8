"""Running a sweep: only what is missing, and the other runs go on when one fails."""

import json
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from gridzoo.core.errors import InputError
from gridzoo.core.paths import LOCK_FILE, locked, read_json, user_path, write_whole
from gridzoo.core.progress import progress_bar
from gridzoo.experiments.runs.device import check_device
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.runs.preflight import check_can_train
from gridzoo.experiments.sweeps.config import Job
from gridzoo.experiments.sweeps.jobs import is_finished, is_trained
from gridzoo.experiments.sweeps.workers import ClusterWorkers, LocalWorkers, Workers

FORMAT_VERSION = 1
INDEX_FILE = "sweep.json"


def run_folder(out: Path, name: str) -> RunFolder:
    return RunFolder(user_path(out) / "runs" / name)


def status_of(job: Job, out: Path) -> str:
    run = run_folder(out, job.name)
    states = {"finished": is_finished(job, run), "failed": run.error_file.exists(), "started": run.path.exists()}
    return next((state for state, holds in states.items() if holds), "new")


def read_index(folder: Path) -> dict[str, dict[str, str]]:
    """The runs that the sweep last asked for, each with the labels of its trials by key."""
    if not (index := read_json(folder / INDEX_FILE)):
        raise InputError(f"{folder / INDEX_FILE} is damaged: delete it, and run the sweep again")
    if index.get("format") != FORMAT_VERSION:
        raise InputError(f"{folder} has sweep format {index.get('format')}, and this gridzoo reads {FORMAT_VERSION}")
    return index["runs"]


def run_sweep(jobs: list[Job], out: Path, n_jobs: int | None = None, cluster: str | None = None) -> dict[str, str]:
    """Returns the cause of each run that failed, by its name."""
    out = user_path(out)
    if (out / INDEX_FILE).exists():
        read_index(out)
    elif out.exists() and any(path.name not in ("runs", "report", LOCK_FILE) for path in out.iterdir()):
        raise InputError(f"{out} exists and is not a sweep's folder: choose another --out")
    if not cluster:
        check_can_train()
        for job in jobs:
            if not is_trained(job, run_folder(out, job.name)):
                check_device(job.config.device)
    workers = (
        ClusterWorkers(n_jobs, cluster) if cluster else LocalWorkers(n_jobs, max(job.config.threads for job in jobs))
    )
    try:
        with locked(out, "sweep"):
            runs = {job.name: {trial.key: trial.label for trial in job.trials} for job in jobs}
            write_whole(out / INDEX_FILE, json.dumps({"format": FORMAT_VERSION, "runs": runs}, indent=1))
            return _run_all(jobs, out, workers)
    finally:
        workers.close()


def _run_all(jobs: list[Job], out: Path, workers: Workers) -> dict[str, str]:
    def prepared(job: Job) -> RunFolder:
        run = run_folder(out, job.name)
        run.error_file.unlink(missing_ok=True)
        run.describe(job.config)  # its input files may have moved
        return run

    missing = []
    for job in jobs:
        if is_finished(job, run_folder(out, job.name)):
            prepared(job)
        else:
            missing.append(job)
    failures = {}
    threads = ThreadPoolExecutor(workers.count)
    try:
        with progress_bar() as bar:
            bar.console.print(f"{len(jobs) - len(missing)} of {len(jobs)} runs are finished already", highlight=False)
            names = {threads.submit(lambda job: workers.finish(job, prepared(job)), job): job.name for job in missing}
            for future in bar.track(as_completed(names), len(names), description="runs"):
                name = names[future]
                error = future.exception()
                if error:
                    failures[name] = " ".join(str(error).split()) or type(error).__name__
                    write_whole(
                        run_folder(out, name).error_file,
                        f"{failures[name]}\n\n{''.join(traceback.format_exception(error))}",
                    )
                bar.console.print(
                    f"{name}: {f'failed: {failures[name]}' if error else 'finished'}", highlight=False, soft_wrap=True
                )
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return failures
