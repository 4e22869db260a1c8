"""What a sweep's worker does with one run: in its own folder, or on files that are sent to it and back."""

import tempfile
import threading
from pathlib import Path

from gridzoo.experiments.evaluation.evaluate import compare
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.runs.inputs import digests_of
from gridzoo.experiments.sweeps.config import Job, Trial
from gridzoo.registry import task_class
from gridzoo.tasks.options import with_entries

Files = dict[str, bytes]

_ONE_AT_A_TIME = threading.Lock()  # runs in one process would share its random generators


def missing_trials(job: Job, run: RunFolder) -> list[Trial]:
    done = run.trials()
    return [
        each for each in job.trials if each.key not in done or (job.plays_baselines and not done[each.key]["baselines"])
    ]


def is_trained(job: Job, run: RunFolder) -> bool:
    return bool(run.scores()) and run.digests() == digests_of(job.inputs)


def is_finished(job: Job, run: RunFolder) -> bool:
    return is_trained(job, run) and not missing_trials(job, run)


def do_job(job: Job, folder: Path, seconds: float = float("inf")) -> None:
    """Do what is missing, or train for `seconds` and leave a checkpoint."""
    from gridzoo.experiments.training.train import train  # needs the train extra
    from gridzoo.experiments.training.validation import Paused

    run = RunFolder(folder)
    if not is_trained(job, run):
        is_of_other_inputs = not run.is_unfinished() or bool(run.differs_from(job.config, job.inputs))
        try:
            train(job.config, folder, overwrite=is_of_other_inputs, progress=False, seconds=seconds, inputs=job.inputs)
        except Paused:
            return
    for trial in missing_trials(job, run):
        _play_trial(job, trial, run)


def _play_trial(job: Job, trial: Trial, run: RunFolder) -> None:
    config = job.config
    policies = [*(task_class(config.env).baseline_names() if job.plays_baselines else ()), run.path]
    with tempfile.TemporaryDirectory() as scratch:
        copies = {key: str(each.copy_to(Path(scratch, key))) for key, each in trial.inputs.items()}
        reports = compare(config.env, policies, config.test_episodes, 0, with_entries(trial.options, copies))
    *baselines, trained = (report.summary() for report in reports)
    run.save_trial(
        trial.key, {"label": trial.label, "test": trained | {"policy": config.label}, "baselines": baselines}
    )


def do_job_elsewhere(job: Job, run_files: Files, seconds: float) -> Files:
    """`do_job` on a machine with another disk. Returns the run folder's files."""
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
        run = RunFolder(scratch)
        run.unpack(run_files)
        do_job(job, run.path, seconds)
        return run.packed()
