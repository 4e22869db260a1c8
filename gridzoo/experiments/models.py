"""Stable-Baselines3 models, built from a config."""

from functools import partial
from typing import Any

import numpy as np

from gridzoo.core.draws import hash_to_seed
from gridzoo.core.errors import InputError, needs_extra
from gridzoo.envs.factory import make_sb3_vec
from gridzoo.experiments.config import Hyperparameters, RunConfig
from gridzoo.experiments.preflight import check_model
from gridzoo.experiments.run_folder import RunFolder

with needs_extra("train"):
    import torch
    from sb3_contrib import MaskablePPO, RecurrentPPO
    from stable_baselines3 import PPO
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.utils import LinearSchedule
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn, VecEnvWrapper

    from gridzoo.envs.sb3 import TaskVecEnv
    from gridzoo.envs.turns import Table
    from gridzoo.experiments import policies

# Each algorithm, and its plain, bounded and ordered policies.
_ALGORITHMS: dict[str, tuple[Any, str, Any, Any]] = {
    "ppo": (PPO, "MlpPolicy", policies.BoundedPolicy, policies.OrderedPolicy),
    "lstm": (RecurrentPPO, "MlpLstmPolicy", policies.BoundedLstmPolicy, policies.OrderedLstmPolicy),
    "maskable": (MaskablePPO, "MlpPolicy", None, policies.OrderedMaskablePolicy),
}
_ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU, "silu": torch.nn.SiLU}
_PASSED_ON = {"n_steps", "n_epochs", "gamma", "gae_lambda", "clip_range", "ent_coef", "vf_coef", "max_grad_norm"}


class Learners:
    """Untrained models on the training split: one, or one for each agent of a game."""

    def __init__(self, config: RunConfig) -> None:
        self.env = make_sb3_vec(config.env, config.n_envs, **config.options)
        scaled = _ScaledRewards(self.env, config.hyperparameters)
        self._config = config
        self._table = Table(scaled, self.env.n_agents) if config.policies == "separate" else None
        seats = self._table.seats if self._table else [scaled]
        seeds = [config.seed, *(hash_to_seed((config.seed, seat)) % 2**32 for seat in range(1, len(seats)))]
        self.models = [_new_model(config, seat, seed) for seat, seed in zip(seats, seeds, strict=True)]
        self.env.seed(config.seed)  # each model has just given it its own
        self._slots_per_env = seats[0].num_envs // config.n_envs

    @property
    def steps(self) -> int:
        """Of the environment so far. A game's step counts once, however many agents act in it."""
        return self.models[-1].num_timesteps // self._slots_per_env

    def reset(self) -> None:
        """Start the first episodes."""
        self.begin(self.env.reset())

    def begin(self, observations: np.ndarray) -> None:
        """Show the models the start of new episodes."""
        for seat, model in enumerate(self.models):
            model._last_obs = observations[seat :: len(self.models)].copy()
            model._last_episode_starts = np.ones(len(model._last_obs), dtype=bool)

    def learn(self, callback: Any) -> None:
        """Up to the config's steps. `callback` runs with the last model, and so after every model's update."""
        total = (self._config.steps - self.steps) * self._slots_per_env
        last = partial(self.models[-1].learn, total, callback=callback, reset_num_timesteps=False)
        others = [partial(_learn_in_thread, model, total, self._config.threads) for model in self.models[:-1]]
        try:
            self._table.run([*others, last]) if self._table else last()
        except (ValueError, RuntimeError) as error:
            self.check_is_finite()
            if "to satisfy the constraint" in str(error):  # torch's words for a distribution of NaN or no width
                raise self._diverged() from None
            raise

    def check_is_finite(self) -> None:
        if not all(weights.isfinite().all() for model in self.models for weights in model.policy.parameters()):
            raise self._diverged() from None

    def _diverged(self) -> InputError:
        return InputError(f"training diverged by step {self.steps:,}: try a lower learning_rate or reward_scale")


def _learn_in_thread(model: Any, steps: int, threads: int) -> None:
    torch.set_num_threads(threads)  # each thread has its own setting
    model.learn(steps, reset_num_timesteps=False)


def _new_model(config: RunConfig, env: VecEnv, seed: int | None) -> Any:
    algorithm, plain_policy, bounded_policy, ordered_policy = _ALGORITHMS[config.algo]
    tuned = config.hyperparameters
    policy_kwargs = {
        "net_arch": {"pi": tuned.net_arch, "vf": tuned.value_net_arch or tuned.net_arch},
        "activation_fn": _ACTIVATIONS[tuned.activation],
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }
    if config.algo != "maskable":
        policy_kwargs["log_std_init"] = tuned.log_std_init
    if config.algo == "lstm":
        policy_kwargs["lstm_hidden_size"] = tuned.lstm_hidden_size
    model = algorithm(
        bounded_policy if tuned.bounded_mean else ordered_policy if tuned.ordered_choices else plain_policy,
        env,
        learning_rate=_learning_rates(config),
        batch_size=min(tuned.batch_size, tuned.n_steps * env.num_envs),
        policy_kwargs=policy_kwargs,
        seed=seed,
        device="cpu",
        **tuned.model_dump(include=_PASSED_ON),
    )
    model.set_logger(Logger(None, []))  # SB3's own leaves an empty folder in the temporary directory
    return model


def _learning_rates(config: RunConfig) -> LinearSchedule:
    """SB3 reads a schedule after the rollout, so the last update would have a rate of 0. This lags by one rollout."""
    tuned = config.hyperparameters
    first = tuned.learning_rate
    final = first if tuned.final_learning_rate is None else tuned.final_learning_rate
    lag = tuned.n_steps * config.n_envs / config.steps
    return LinearSchedule(first + lag * (first - final), final, end_fraction=1 + lag)


def load_models(run: RunFolder, task: Any) -> list[Any]:
    """The run's best models, for `task`. Only their weights are read, so no code is run."""
    config, env, models = run.config(), TaskVecEnv(task, 1), []
    files = run.model_files(env.n_agents if config.policies == "separate" else 1)
    check_model(config, task)
    run.warn_of_another_revision()
    if not run.saved_models(config):
        raise InputError(f"{run.path} has no model: its training stopped before the first validation")
    if len(files) > 1 and sorted(files) != run.saved_models(config):
        raise InputError(f"the models in {run.path} are not one for each of these {env.n_agents} agents")
    for file in files:
        with torch.random.fork_rng(devices=[]):
            models.append(_new_model(config, env, seed=None))
        try:
            models[-1].set_parameters(str(file), device="cpu")
        except RuntimeError:
            raise InputError(f"the model in {run.path} does not fit this environment's spaces") from None
        except ValueError as error:
            raise InputError(f"{file} cannot be read: {error}") from None
    return models


class _ScaledRewards(VecEnvWrapper):
    def __init__(self, env: VecEnv, tuned: Hyperparameters) -> None:
        super().__init__(env)
        self._scale, self._knee = np.float32(tuned.reward_scale), tuned.reward_knee

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        if self._knee:
            rewards = self._knee * np.arcsinh(rewards / self._knee)
        return observations, rewards * self._scale, dones, infos
