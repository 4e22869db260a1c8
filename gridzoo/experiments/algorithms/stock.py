"""Any Stable-Baselines3 algorithm as a `Learner`. Torch is imported only to learn or load, not to check a config."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gridzoo.envs.factory import make_sb3_vec
from gridzoo.experiments.runs.config import RunConfig
from gridzoo.experiments.runs.folder import RunFolder
from gridzoo.experiments.training.learner import Learner


class Sb3Learner(Learner):
    @abstractmethod
    def new_model(self, env: Any) -> Any:
        """Untrained, for `self.config`, and with its seed."""

    def __init__(self, config: RunConfig) -> None:
        from gridzoo.experiments.algorithms.sb3 import begin, silenced

        super().__init__(config)
        self.env = make_sb3_vec(config.env, config.n_envs, **config.options)
        self.model = silenced(self.new_model(self.env))
        self.env.seed(config.seed)
        begin([self.model], self.env, self.env.reset())

    @property
    def policy(self) -> Any:
        return self.model

    def recent_returns(self) -> list[float]:
        return [episode["r"] for episode in self.model.ep_info_buffer]

    def learn(self, between_updates: Callable[[], None]) -> None:
        from gridzoo.experiments.algorithms.sb3 import BeforeEachRollout, naming_divergence

        callback = BeforeEachRollout(self._count_steps, between_updates)
        with naming_divergence([self.model], lambda: self.steps):
            self.model.learn((self.config.steps - self.steps) * self.env.n_agents, callback, reset_num_timesteps=False)
        self._count_steps()

    def _count_steps(self) -> None:
        self.steps = self.model.num_timesteps // self.env.n_agents

    def save(self, run: RunFolder) -> None:
        run.save_models([self.model])

    def load_model(self, file: Path) -> None:
        self.model.set_parameters(str(file), device="cpu")

    def state_dict(self) -> dict[str, Any]:
        from gridzoo.experiments.algorithms.checkpoint import state_of

        return state_of([self.model], self.env)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        from gridzoo.experiments.algorithms.checkpoint import restore

        restore([self.model], self.env, state)
        if hasattr(self.model, "replay_buffer"):  # too large to save so often, so it fills again before any update
            self.model.learning_starts += self.model.num_timesteps
