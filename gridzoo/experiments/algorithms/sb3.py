"""Stable-Baselines3 models, built from a config."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from gymnasium import spaces

from gridzoo.core.batch import map_arrays
from gridzoo.core.draws import hash_to_seed
from gridzoo.core.errors import InputError, needs_extra
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.tasks.base import Task

with needs_extra("train"):
    import torch
    from sb3_contrib import MaskablePPO, RecurrentPPO
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.torch_layers import CombinedExtractor
    from stable_baselines3.common.utils import LinearSchedule
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn, VecEnvWrapper

    from gridzoo.envs.independent import IndependentLearners
    from gridzoo.envs.sb3 import TaskVecEnv
    from gridzoo.experiments import policies
    from gridzoo.experiments.algorithms.imitation import imitate
    from gridzoo.experiments.entry_policy import EntryPolicy, MaskableEntryPolicy
    from gridzoo.experiments.graph_policy import GraphPolicy, MaskableGraphPolicy, graph_settings

# Each algorithm, and its plain, bounded and ordered policies.
_ALGORITHMS: dict[str, tuple[Any, Any, Any, Any]] = {
    "ppo": (PPO, PPO.policy_aliases["MlpPolicy"], policies.BoundedPolicy, policies.OrderedPolicy),
    "lstm": (
        RecurrentPPO,
        RecurrentPPO.policy_aliases["MlpLstmPolicy"],
        policies.BoundedLstmPolicy,
        policies.OrderedLstmPolicy,
    ),
    "maskable": (MaskablePPO, MaskablePPO.policy_aliases["MlpPolicy"], None, policies.OrderedMaskablePolicy),
}
_ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU, "silu": torch.nn.SiLU}
_PASSED_ON = {"n_steps", "n_epochs", "gamma", "gae_lambda", "clip_range", "ent_coef", "vf_coef", "max_grad_norm"}


class Models:
    """On the training split: one model, or one for each agent of a game."""

    def __init__(self, config: RunConfig, env: TaskVecEnv, device: str) -> None:
        torch.set_num_threads(config.threads)
        self._config = config
        self.env = env
        scaled = _ScaledRewards(self.env, config.hyperparameters)
        self._independent = IndependentLearners(scaled, self.env.n_agents) if config.policies == "separate" else None
        envs = self._independent.agent_envs if self._independent else [scaled]
        seeds = [config.seed, *(hash_to_seed((config.seed, agent)) % 2**32 for agent in range(1, len(envs)))]
        self.each = [_new_model(config, env.task, own, seed, device) for own, seed in zip(envs, seeds, strict=True)]
        self.env.seed(config.seed)  # each model has just given it its own
        begin(self.each, self.env, self.env.reset())

    @property
    def steps(self) -> int:
        return steps_of(self.each[-1], self._config)

    def learn(self, count_steps: Callable[[], None], between_updates: Callable[[], None]) -> None:
        """Both run with the last model, and so after every model's update."""
        total = (self._config.steps - self.steps) * self.each[-1].n_envs // self._config.n_envs
        others = [partial(_learn_in_thread, model, total, self._config.threads) for model in self.each[:-1]]
        with naming_divergence(self.each, lambda: self.steps) as check_is_finite:
            callback = BeforeEachRollout(check_is_finite, self._narrow_exploration, count_steps, between_updates)
            last = partial(self.each[-1].learn, total, callback=callback, reset_num_timesteps=False)
            if self._config.hyperparameters.imitation_steps and self.steps == 0:
                imitate(self.each[0], self.env.task, self._config, between_updates)
            self._independent.run([*others, last]) if self._independent else last()

    def _narrow_exploration(self) -> None:
        tuned = self._config.hyperparameters
        if tuned.final_log_std is not None:
            ceiling = tuned.log_std_init + self.steps / self._config.steps * (tuned.final_log_std - tuned.log_std_init)
            for model in self.each:
                model.policy.log_std.data.clamp_(max=ceiling)


def steps_of(model: Any, config: RunConfig) -> int:
    """SB3 counts a step for each agent that a model plays, and a run counts a game's step once."""
    return model.num_timesteps * config.n_envs // model.n_envs


def begin(models: Sequence[Any], env: TaskVecEnv, observations: Any) -> None:
    """Show the models the start of new episodes."""
    for agent, model in enumerate(models):
        slots = np.arange(agent, env.num_envs, len(models))
        model._last_obs = map_arrays(itemgetter(slots), observations)
        model._last_episode_starts = np.ones(len(slots), dtype=bool)


def silenced(model: Any) -> Any:
    model.set_logger(Logger(None, []))  # SB3's own leaves an empty folder in the temporary directory
    return model


@contextmanager
def naming_divergence(models: Sequence[Any], steps: Callable[[], int]) -> Iterator[Callable[[], None]]:
    """Gives the check that it makes at the end, to be made sooner too."""

    def diverged() -> InputError:
        return InputError(f"training diverged by step {steps():,}: try a lower learning_rate or reward_scale")

    def check_is_finite() -> None:
        if not all(weights.isfinite().all() for model in models for weights in model.policy.parameters()):
            raise diverged() from None

    try:
        yield check_is_finite
    except (ValueError, RuntimeError) as error:
        check_is_finite()
        if "to satisfy the constraint" in str(error):  # torch's words for a distribution of NaN or no width
            raise diverged() from None
        raise
    check_is_finite()


class BeforeEachRollout(BaseCallback):
    def __init__(self, *calls: Callable[[], None]) -> None:
        super().__init__()
        self._calls = calls

    def _on_rollout_start(self) -> None:
        for call in self._calls:
            call()

    def _on_step(self) -> bool:
        return True


def _learn_in_thread(model: Any, steps: int, threads: int) -> None:
    torch.set_num_threads(threads)  # each thread has its own setting
    model.learn(steps, reset_num_timesteps=False)


def _new_model(config: RunConfig, task: Task[Any], env: VecEnv, seed: int | None, device: str) -> Any:
    usual = "ppo" if isinstance(env.action_space, spaces.Box) else "maskable"  # under `lagrangian`
    algorithm, plain_policy, bounded_policy, ordered_policy = _ALGORITHMS.get(config.algo, _ALGORITHMS[usual])
    tuned = config.hyperparameters
    policy_kwargs = {
        "net_arch": {"pi": tuned.net_arch, "vf": tuned.value_net_arch or tuned.net_arch},
        "activation_fn": _ACTIVATIONS[tuned.activation],
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    if algorithm is not MaskablePPO:
        policy_kwargs["log_std_init"] = tuned.log_std_init
    if config.algo == "lstm":
        policy_kwargs["lstm_hidden_size"] = tuned.lstm_hidden_size
    policy = bounded_policy if tuned.bounded_mean else ordered_policy if tuned.ordered_choices else plain_policy
    if tuned.has_graph_policy(config):
        policy = MaskableGraphPolicy if algorithm is MaskablePPO else GraphPolicy
        policy_kwargs |= graph_settings(task, tuned.graph_width, tuned.graph_rounds)
    elif tuned.entry_width:
        policy = MaskableEntryPolicy if algorithm is MaskablePPO else EntryPolicy
        policy_kwargs |= {"row_size": task.features_per_entry, "width": tuned.entry_width}
    elif isinstance(env.observation_space, spaces.Dict):
        policy_kwargs["features_extractor_class"] = CombinedExtractor
    model = algorithm(
        policy,
        env,
        learning_rate=_learning_rates(config),
        batch_size=min(tuned.batch_size, tuned.n_steps * env.num_envs),
        policy_kwargs=policy_kwargs,
        seed=seed,
        device=device,
        **tuned.model_dump(include=_PASSED_ON),
    )
    return silenced(model)


def _learning_rates(config: RunConfig) -> LinearSchedule:
    """SB3 reads a schedule after the rollout, so the last update would have a rate of 0. This lags by one rollout."""
    tuned = config.hyperparameters
    first = tuned.learning_rate
    final = first if tuned.final_learning_rate is None else tuned.final_learning_rate
    lag = tuned.n_steps * config.n_envs / config.steps
    return LinearSchedule(first + lag * (first - final), final, end_fraction=1 + lag)


def load_models(run: RunFolder, task: Any) -> list[Any]:
    """The run's best models, for `task` and on the CPU. Only their weights are read, so no code is run."""
    config = run.config()
    env = TaskVecEnv(task, 1)
    models = []
    files = run.model_files(env.n_agents if config.policies == "separate" else 1)
    if not run.saved_models(config):
        raise InputError(f"{run.path} has no model: its training stopped before the first validation")
    if len(files) > 1 and files != run.saved_models(config):
        raise InputError(f"the models in {run.path} are not one for each of these {env.n_agents} agents")
    for file in files:
        with torch.random.fork_rng(devices=[]):
            models.append(_new_model(config, task, env, seed=None, device="cpu"))
        try:
            models[-1].set_parameters(str(file), device="cpu")
        except RuntimeError:
            raise InputError(f"the model in {run.path} does not fit this environment's spaces") from None
        except ValueError as error:
            raise InputError(f"{file} cannot be read: {error}") from None
    return models


class _ScaledRewards(VecEnvWrapper):
    def __init__(self, env: VecEnv, tuned: Any) -> None:
        super().__init__(env)
        self._scale = np.float32(tuned.reward_scale)
        self._knee = tuned.reward_knee

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        if self._knee:
            rewards = self._knee * np.arcsinh(rewards / self._knee)
        return observations, rewards * self._scale, dones, infos
