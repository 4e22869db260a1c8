"""Your own training loop, with no Stable-Baselines3: a policy gradient on DC-OPF. Copy it, and make it your own."""

import argparse
import math

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from torch import nn

import gridzoo

ENV = "gridzoo/DCOPF-v0"  # an episode is one step, so a reward is the whole return
N_ENVS = 1024

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=2_000_000)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

torch.set_num_threads(1)  # networks this small gain nothing from more
torch.manual_seed(args.seed)
envs = gymnasium.make_vec(ENV, N_ENVS, autoreset_mode=AutoresetMode.SAME_STEP)
n_inputs = gymnasium.spaces.flatdim(envs.single_observation_space)
n_actions = gymnasium.spaces.flatdim(envs.single_action_space)


def network(n_outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(n_inputs, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, n_outputs))


actor = network(n_actions)
critic = network(1)
optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=3e-3)

observations = envs.reset(seed=gridzoo.hash_to_seed(args.seed))[0]
for progress in np.linspace(0, 1, math.ceil(args.steps / N_ENVS)):
    seen = torch.tensor(observations)
    choices = torch.distributions.Normal(actor(seen), 0.5 - 0.4 * progress)
    actions = choices.sample()
    observations, rewards, *_ = envs.step(actions.clamp(-1, 1).numpy())
    advantage = torch.tensor(rewards, dtype=torch.float32) - critic(seen)[:, 0]
    loss = advantage.square() - advantage.detach() * choices.log_prob(actions).sum(dim=1)
    optimiser.zero_grad()
    loss.mean().backward()
    optimiser.step()


@torch.no_grad()
def policy(observations: np.ndarray) -> np.ndarray:
    return actor(torch.tensor(observations)).clamp(-1, 1).numpy()


baselines = [gridzoo.evaluate(ENV, name) for name in ("constant", "rule")]
for report in (*baselines, gridzoo.evaluate(ENV, policy)):
    best, _, difference, margin = report.beside(baselines).versus
    print(f"{report.policy:>10}: score {report.mean_score:.3f}, {difference:+.3f} ± {margin:.3f} against {best}")
