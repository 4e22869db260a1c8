"""SB3's policies with other last layers. Saved models name this module, so it must keep its path.

`Bounded` ones keep the mean of each action inside [-1, 1]. A mean that drifts past a limit has every sample clipped to
that limit, and the agent stops exploring for good. `Ordered` ones are for a `MultiDiscrete` whose choices are levels.
"""

from typing import Any, Self

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.distributions import MultiCategoricalDistribution
from stable_baselines3.common.policies import ActorCriticPolicy

_REACH = 1.05  # a little past the limit, so that the limit itself can be played
_GAIN = 4.0  # lets logits grow as fast as a near-certain choice needs
_NEVER = -1e8


class BoundedPolicy(ActorCriticPolicy):
    def _get_action_dist_from_latent(self, latent_pi: torch.Tensor) -> Any:
        return self.action_dist.proba_distribution(_REACH * torch.tanh(self.action_net(latent_pi)), self.log_std)


class BoundedLstmPolicy(BoundedPolicy, RecurrentActorCriticPolicy):
    pass


class OrderedHead(torch.nn.Module):
    """(batch, choices, entries) logits. The network gives one number per entry, which tilts them up or down."""

    position: torch.Tensor
    padding: torch.Tensor

    def __init__(self, latent_size: int, counts: list[int]) -> None:
        super().__init__()
        choice = torch.arange(max(counts))[:, None]
        count = torch.tensor(counts)
        self.register_buffer("position", 2 * choice / (count - 1).clamp(min=1) - 1)
        self.register_buffer("padding", _NEVER * (choice >= count))
        self.tilt = torch.nn.Linear(latent_size, len(counts))
        self.shape = torch.nn.Parameter(-(self.position**2) / _GAIN)

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        return (_GAIN * self.tilt(latent))[:, None] * self.position + (_GAIN * self.shape + self.padding)


class OrderedChoices(MultiCategoricalDistribution):
    """All entries in one softmax. SB3 builds a distribution for each, which takes most of an update's time."""

    def __init__(self, counts: list[int]) -> None:
        super().__init__(counts)
        choice = torch.arange(max(counts))[:, None]
        count = torch.tensor(counts)
        self._mask_columns = count.cumsum(0) - count + torch.minimum(choice, count - 1)

    def proba_distribution_net(self, latent_dim: int) -> torch.nn.Module:
        return OrderedHead(latent_dim, self.action_dims)

    def proba_distribution(self, action_logits: torch.Tensor) -> Self:
        self._logits = action_logits
        return self

    def apply_masking(self, masks: Any) -> None:
        allowed = torch.as_tensor(masks, dtype=torch.bool, device=self._logits.device).reshape(len(self._logits), -1)
        self._logits = self._logits.masked_fill(~allowed[:, self._mask_columns], _NEVER)

    def log_prob(self, actions: torch.Tensor) -> torch.Tensor:
        chosen = actions.long().reshape(len(self._logits), 1, -1)
        return self._logits.log_softmax(dim=1).gather(1, chosen).sum(dim=(1, 2))

    def entropy(self) -> torch.Tensor:
        log_chance = self._logits.log_softmax(dim=1)
        return -(log_chance.exp() * log_chance).sum(dim=(1, 2))

    def sample(self) -> torch.Tensor:
        below = self._logits.softmax(dim=1).cumsum(dim=1)
        return (below < torch.rand_like(below[:, :1]) * below[:, -1:]).sum(dim=1)

    def mode(self) -> torch.Tensor:
        return self._logits.argmax(dim=1)


class _Ordered:
    action_space: Any

    def _build(self, lr_schedule: Any) -> None:
        self.action_dist: Any = OrderedChoices(self.action_space.nvec.tolist())
        super()._build(lr_schedule)  # type: ignore[misc]


class OrderedPolicy(_Ordered, ActorCriticPolicy):
    pass


class OrderedLstmPolicy(_Ordered, RecurrentActorCriticPolicy):
    pass


class OrderedMaskablePolicy(_Ordered, MaskableActorCriticPolicy):
    pass
