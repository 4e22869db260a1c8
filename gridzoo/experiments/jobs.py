"""What a sweep's worker does with one run: in its own folder, or on files that are sent to it and back."""

import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from gridzoo.experiments.config import input_files
from gridzoo.experiments.evaluation import compare
from gridzoo.experiments.run_folder import RunFolder
from gridzoo.experiments.sweep_config import Job, Trial
from gridzoo.registry import task_class

Files = dict[str, bytes]
_ONE_AT_A_TIME = threading.Lock()  # runs in one process would share its random generators


def missing_trials(job: Job, run: RunFolder) -> list[Trial]:
    done = run.trials()
    return [
        each for each in job.trials if each.key not in done or (job.plays_baselines and not done[each.key]["baselines"])
    ]


def is_finished(job: Job, run: RunFolder) -> bool:
    return bool(run.scores()) and not missing_trials(job, run)


def do_job(job: Job, folder: Path, seconds: float = float("inf")) -> None:
    """Do what is missing, or train for `seconds` and leave a checkpoint."""
    from gridzoo.experiments.training import Paused, train  # imports torch

    run, config = RunFolder(folder), job.config
    if not run.scores():
        try:
            train(config, folder, progress=False, seconds=seconds)
        except Paused:
            return
    for trial in missing_trials(job, run):
        policies = [*task_class(config.env).baseline_names() * job.plays_baselines, folder]
        *baselines, trained = (
            each.summary() for each in compare(config.env, policies, config.test_episodes, 0, trial.options)
        )
        run.save_trial(
            trial.key, {"label": trial.label, "test": trained | {"policy": config.algo}, "baselines": baselines}
        )


def inputs_of(job: Job) -> dict[str, Files]:
    """For each path among its options, the file, or the files of the run folder."""
    return {
        options[option]: {file.name: file.read_bytes() for file in files}
        for options in (job.config.options, *(trial.options for trial in job.trials))
        for option, files in input_files(options).items()
    }


def do_job_elsewhere(job: Job, inputs: dict[str, Files], run_files: Files, seconds: float) -> Files:
    """`do_job` on a machine with another disk. Returns the run folder's files."""
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
        places = {}
        for number, (path, files) in enumerate(inputs.items()):
            RunFolder(folder := Path(scratch, str(number)).resolve()).unpack(files)
            places[path] = str(folder / Path(path).name if list(files) == [Path(path).name] else folder)

        def moved(options: dict[str, Any]) -> dict[str, Any]:
            return {
                key: places.get(value, value) if isinstance(value, str) else value for key, value in options.items()
            }

        config, run = (
            job.config.model_copy(update={"options": moved(job.config.options)}),
            RunFolder(Path(scratch, "run")),
        )
        run.describe(config)
        run.unpack(run_files)
        trials = tuple(replace(trial, options=moved(trial.options)) for trial in job.trials)
        do_job(replace(job, config=config, trials=trials), run.path, seconds)
        return run.packed()
