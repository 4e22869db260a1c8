"""`GraphNetwork` as a policy of Stable-Baselines3. Saved models name this module, so it must keep its path."""

from collections.abc import Sequence
from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.distributions import DiagGaussianDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from gridzoo.experiments.graph_network import GraphNetwork
from gridzoo.experiments.graph_physics import Columns, Graph
from gridzoo.tasks.base import Task


def graph_settings(task: Task[Any], width: int = 32, rounds: int = 4) -> dict[str, Any]:
    """The `policy_kwargs` of a `GraphPolicy` for this task."""
    assert task.visible is not None
    columns = {name: place.start for name, place in task.view.columns.items()}
    return {"acts_on": task.visible.acts_on, "columns": columns, "width": width, "rounds": rounds}


class _AsGiven(BaseFeaturesExtractor):
    def __init__(self, observation_space: Any) -> None:
        super().__init__(observation_space, features_dim=1)

    def forward(self, graph: Graph) -> Graph:
        return graph


class _ActorAndCritic(nn.Module):
    """The actor gives each entry of the action a number and a mask, or else the summary of the grid."""

    def __init__(self, network: GraphNetwork, acts_on: Sequence[str], width: int) -> None:
        super().__init__()
        self.network = network
        self.critic = nn.Sequential(nn.Linear(network.summary_size, 2 * width), nn.SiLU())
        self.latent_dim_pi = network.summary_size
        self.latent_dim_vf = 2 * width
        self._acts_on = acts_on

    def forward(self, graph: Graph) -> tuple[Tensor, Tensor]:
        outputs = self.network(graph)
        value = self.critic(outputs["summary"].detach())  # a new critic's errors would undo what the actor has learned
        if not self._acts_on:
            return outputs["summary"], value
        entries = [torch.stack([outputs[part], graph[f"{part}_mask"]]) for part in self._acts_on]
        return torch.cat(entries, dim=2), value

    def forward_actor(self, graph: Graph) -> Tensor:
        return self(graph)[0]

    def forward_critic(self, graph: Graph) -> Tensor:
        return self(graph)[1]


class _OnGraph:
    observation_space: Any

    def __init__(
        self, *given: Any, acts_on: Sequence[str], columns: Columns, width: int, rounds: int, **stock: Any
    ) -> None:
        self._acts_on = acts_on
        self._settings = columns, acts_on, width, rounds
        super().__init__(*given, **stock | {"features_extractor_class": _AsGiven, "ortho_init": False})

    def _build_mlp_extractor(self) -> None:
        n_columns = {part: self.observation_space[part].shape[-1] for part in ("grid", "bus", "line", "unit")}
        width = self._settings[2]
        self.mlp_extractor: Any = _ActorAndCritic(GraphNetwork(n_columns, *self._settings), self._acts_on, width)


class _MaskedGaussian(DiagGaussianDistribution):
    """One spread for all entries, so that it fits any grid. Those of padding count for nothing."""

    def proba_distribution_net(self, latent_dim: int, log_std_init: float = 0.0) -> tuple[nn.Module, nn.Parameter]:
        return nn.Identity(), nn.Parameter(torch.full((1,), log_std_init))

    def proba_distribution(self, mean_and_mask: Tensor, log_std: Tensor) -> Any:
        mean, self._mask = mean_and_mask
        return super().proba_distribution(mean, log_std)

    def log_prob(self, actions: Tensor) -> Tensor:
        return (self.distribution.log_prob(actions) * self._mask).sum(dim=1)

    def entropy(self) -> Tensor:
        return (self.distribution.entropy() * self._mask).sum(dim=1)


class GraphPolicy(_OnGraph, ActorCriticPolicy):
    def _build(self, lr_schedule: Any) -> None:
        if self._acts_on:
            self.action_dist = _MaskedGaussian(self.action_space.shape[0])  # type: ignore[index]
        super()._build(lr_schedule)


class MaskableGraphPolicy(_OnGraph, MaskableActorCriticPolicy):
    pass
