"""SB3's policies, with the mean of each action kept inside [-1, 1].

A mean that drifts past a limit has every sample clipped to that limit, and the agent stops exploring for good.
"""

from typing import Any

import torch
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy

_REACH = 1.05  # a little past the limit, so that the limit itself can be played


class BoundedPolicy(ActorCriticPolicy):
    def _get_action_dist_from_latent(self, latent_pi: torch.Tensor) -> Any:
        return self.action_dist.proba_distribution(_REACH * torch.tanh(self.action_net(latent_pi)), self.log_std)


class BoundedLstmPolicy(BoundedPolicy, RecurrentActorCriticPolicy):
    pass
