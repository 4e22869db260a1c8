"""One training run: learn on `train`, keep the model that is best on `val`, and score it on `test`."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg  # noqa: F401  Its BLAS must be loaded before threads are limited.
from threadpoolctl import threadpool_limits

from gridzoo.core.errors import DataWarning, InputError, needs_extra
from gridzoo.core.paths import locked
from gridzoo.core.progress import progress_bar
from gridzoo.core.threads import limited_threads
from gridzoo.experiments.evaluation.evaluate import compare
from gridzoo.experiments.evaluation.report import AnyReport
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.device import check_device
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.runs.inputs import Input, read_inputs, with_absolute_paths
from gridzoo.experiments.runs.preflight import check_can_train, check_run
from gridzoo.experiments.training.learner import Learner
from gridzoo.registry import learner_class, task_class

with needs_extra("train"):
    from gridzoo.experiments.training.validation import History, Validator


def train(
    config: RunConfig,
    out: str | Path,
    overwrite: bool = False,
    progress: bool = True,
    seconds: float = np.inf,
    inputs: Mapping[str, Input] | None = None,
) -> list[AnyReport]:
    """Fill the run folder `out`, or go on with an unfinished run of the same config there.

    Returns the test reports of the baselines and, last, of the model. Raises `Paused` after `seconds` of training.
    A sweep gives the `inputs` that it has read, for a config that it has checked.
    """
    check_can_train()
    check_device(config.device)
    run = RunFolder(out)
    if inputs is None:
        config = config.with_options(with_absolute_paths(config.env, config.options))
        check_run(config)
        inputs = read_inputs(config.env, config.options)
    run.check_is_free(overwrite=True)  # before a lock is put among someone else's files
    with locked(run.path, "training"), threadpool_limits(config.threads), limited_threads(config.threads):
        goes_on = not overwrite and run.is_unfinished()
        if goes_on and (cause := run.differs_from(config, inputs)):
            raise InputError(f"{run.path} already holds a run, which cannot go on: {cause}. --overwrite replaces it")
        if goes_on and run.checkpoint_file.exists():
            run.keep_inputs(config, inputs)
        else:
            run.check_is_free(overwrite or goes_on)
            run.start(config, inputs)
        return _train_and_test(run.on_own_copies(config), run, progress, seconds)


def _train_and_test(config: RunConfig, run: RunFolder, progress: bool, seconds: float) -> list[AnyReport]:
    with needs_extra("train"):
        import torch
    torch.set_num_threads(config.threads)
    learner: Learner = learner_class(config.algo)(config)
    history = History(**learner.load_checkpoint(run.checkpoint_file)) if run.checkpoint_file.exists() else History()
    bar = progress_bar(progress)
    validator = Validator(config, learner, run, history, bar)
    if progress:
        start = f"resuming at {learner.steps:,} of" if learner.steps else "training for"
        bar.console.print(f"{run.path}: {start} {config.steps:,} steps", highlight=False, soft_wrap=True)
    with bar:
        learner.learn(partial(validator.between_updates, history.seconds + seconds))
        if not history.curve or history.curve[-1]["steps"] < learner.steps:
            validator.validate()
    if history.best_excess:
        message = f"no model of {run.path} kept the cost budget on val with 95% confidence, so the nearest is kept"
        warnings.warn(f"{message}: train for longer, or raise cost_budget", DataWarning, stacklevel=2)
    policies = [*task_class(config.env).baseline_names(), run.path]
    *baselines, trained = compare(config.env, policies, config.test_episodes, 0, config.options)
    run.finish(
        {
            "steps": learner.steps,
            "seconds": round(history.seconds, 1),
            "cpu_seconds": round(history.cpu_seconds, 1),
            "best_step": history.best_step,
            "test": trained.summary() | {"policy": config.label},
            "baselines": [report.summary() for report in baselines],
        }
    )
    method = config.label.removeprefix(config.algo)
    return [*baselines, replace(trained, policy=f"{trained.policy}{method}")]
