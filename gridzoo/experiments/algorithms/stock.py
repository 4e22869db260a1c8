"""Any Stable-Baselines3 algorithm as a `Learner`. Torch is imported only to learn or load, not to check a config."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gridzoo.core.errors import InputError
from gridzoo.envs.factory import make_sb3_vec
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.training.learner import Learner


class Sb3Models(Learner):
    """What learners made of SB3's models share: their environment, their count of steps, and their files."""

    models: list[Any]  # one, or one for each agent of a game

    def __init__(self, config: RunConfig) -> None:
        super().__init__(config)
        self.env = make_sb3_vec(config.env, config.n_envs, **config.options)

    def recent_returns(self) -> list[float]:
        return [episode["r"] for model in self.models for episode in model.ep_info_buffer]

    def _count_steps(self) -> None:
        from gridzoo.experiments.algorithms.sb3 import steps_of

        self.steps = steps_of(self.models[-1], self.config)

    def save(self, run: RunFolder) -> None:
        run.save_models(self.models)

    def state_dict(self) -> dict[str, Any]:
        from gridzoo.experiments.algorithms.checkpoint import state_of

        return state_of(self.models, self.env)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        from gridzoo.experiments.algorithms.checkpoint import restore

        restore(self.models, self.env, state)
        self._count_steps()


class Sb3Learner(Sb3Models):
    @abstractmethod
    def new_model(self, env: Any) -> Any:
        """Untrained, for `self.config`, with its seed, and on the device that `device_for` gives."""

    def __init__(self, config: RunConfig) -> None:
        from gridzoo.experiments.algorithms.sb3 import begin, silenced

        super().__init__(config)
        self.model = silenced(self.new_model(self.env))
        if getattr(self.model.get_vec_normalize_env(), "norm_obs", False):
            raise InputError("a run does not keep VecNormalize's statistics: pass norm_obs=False, as all are scaled")
        self.models = [self.model]
        self.env.seed(config.seed)
        begin(self.models, self.env, self.env.reset())

    @property
    def policy(self) -> Any:
        return self.model

    def learn(self, between_updates: Callable[[], None]) -> None:
        from gridzoo.experiments.algorithms.sb3 import BeforeEachRollout, naming_divergence

        callback = BeforeEachRollout(self._count_steps, between_updates)
        with naming_divergence(self.models, lambda: self.steps):
            self.model.learn((self.config.steps - self.steps) * self.env.n_agents, callback, reset_num_timesteps=False)
        self._count_steps()

    def load_model(self, file: Path) -> None:
        self.model.set_parameters(str(file), device="cpu")

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if hasattr(self.model, "replay_buffer"):  # too large to save so often, so it fills again before any update
            self.model.learning_starts += self.model.num_timesteps
