"""One network shared by all entries of a `MultiDiscrete`. Saved models name this module, so it must keep its path.

The observation is flat, and ends with a row for each entry. The network reads one row, beside a summary of the whole,
and tilts that entry's choices up or down, as `policies.OrderedPolicy` does.
"""

from itertools import groupby
from typing import Any, Self

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.distributions import MultiCategoricalDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import create_mlp
from torch import Tensor, nn

from gridzoo.experiments.policies import OrderedChoices, OrderedHead


class _ActorAndCritic(nn.Module):
    def __init__(self, n_features: int, n_entries: int, row_size: int, width: int, value_arch: list[int]) -> None:
        super().__init__()
        self._table_shape = n_entries, row_size
        self._table_start = n_features - n_entries * row_size
        summary_size = self._table_start + row_size
        self.context = nn.Sequential(*create_mlp(summary_size, width, [width], nn.SiLU))
        self.row = nn.Linear(row_size, width, bias=False)
        self.tilt = nn.Sequential(nn.SiLU(), *create_mlp(width, 1, [width], nn.SiLU))
        self.critic = nn.Sequential(*create_mlp(summary_size, -1, value_arch, nn.SiLU))
        self.latent_dim_pi = n_entries
        self.latent_dim_vf = value_arch[-1] if value_arch else summary_size

    def _rows_and_summary(self, features: Tensor) -> tuple[Tensor, Tensor]:
        rows = features[:, self._table_start :].reshape(-1, *self._table_shape)
        return rows, torch.cat([features[:, : self._table_start], rows.mean(dim=1)], dim=1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        rows, summary = self._rows_and_summary(features)
        return self.tilt(self.row(rows) + self.context(summary)[:, None])[..., 0], self.critic(summary)

    def forward_actor(self, features: Tensor) -> Tensor:
        return self(features)[0]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self.critic(self._rows_and_summary(features)[1])


class _Heads(nn.ModuleList):
    """Neighbouring entries with as many choices are a group, and share a head."""

    def __init__(self, groups: list[list[int]]) -> None:
        super().__init__(OrderedHead(1, counts[:1]) for counts in groups)
        self._sizes = list(map(len, groups))
        for head in self:
            head.tilt = nn.Identity()

    def forward(self, tilts: Tensor) -> list[Tensor]:
        return [head(own) for head, own in zip(self, tilts.split(self._sizes, dim=1), strict=True)]


class _GroupedChoices(MultiCategoricalDistribution):
    """A softmax for each group, so that entries with two choices are not padded to the largest."""

    def __init__(self, counts: list[int]) -> None:
        super().__init__(counts)
        self._counts = [list(alike) for _, alike in groupby(counts)]
        self._groups = [OrderedChoices(own) for own in self._counts]

    def proba_distribution_net(self, latent_dim: int) -> nn.Module:
        return _Heads(self._counts)

    def proba_distribution(self, action_logits: Any) -> Self:
        for group, logits in zip(self._groups, action_logits, strict=True):
            group.proba_distribution(logits)
        return self

    def apply_masking(self, masks: Any) -> None:
        allowed = torch.as_tensor(masks).reshape(-1, sum(self.action_dims))
        for group, own in zip(self._groups, allowed.split(list(map(sum, self._counts)), dim=1), strict=True):
            group.apply_masking(own)

    def log_prob(self, actions: Tensor) -> Tensor:
        chosen = actions.split(list(map(len, self._counts)), dim=1)
        return torch.stack([group.log_prob(own) for group, own in zip(self._groups, chosen, strict=True)]).sum(dim=0)

    def entropy(self) -> Tensor:
        return torch.stack([group.entropy() for group in self._groups]).sum(dim=0)

    def sample(self) -> Tensor:
        return torch.cat([group.sample() for group in self._groups], dim=1)

    def mode(self) -> Tensor:
        return torch.cat([group.mode() for group in self._groups], dim=1)


class _OnEntries:
    action_space: Any
    features_dim: int
    net_arch: Any

    def __init__(self, *given: Any, row_size: int, width: int, **stock: Any) -> None:
        self._sizes = row_size, width
        super().__init__(*given, **stock | {"ortho_init": False})

    def _build_mlp_extractor(self) -> None:
        n_entries = len(self.action_space.nvec)
        self.mlp_extractor: Any = _ActorAndCritic(self.features_dim, n_entries, *self._sizes, self.net_arch["vf"])

    def _build(self, lr_schedule: Any) -> None:
        self.action_dist: Any = _GroupedChoices(self.action_space.nvec.tolist())
        super()._build(lr_schedule)  # type: ignore[misc]


class EntryPolicy(_OnEntries, ActorCriticPolicy):
    pass


class MaskableEntryPolicy(_OnEntries, MaskableActorCriticPolicy):
    pass
