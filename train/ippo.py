"""Independent PPO in the GenCo market, with one shared policy, in plain Stable-Baselines3. Copy it."""

import argparse

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import gridzoo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=1_000_000, help="market steps, in each of which every firm bids")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

torch.set_num_threads(1)  # networks this small gain nothing from more
market = gridzoo.make_sb3_vec("GenCoMarket", n_envs=128)  # a slot for each market and firm
model = PPO(
    "MlpPolicy",
    VecNormalize(market, norm_obs=False, gamma=0.5),  # rewards are in dollars
    n_steps=24,
    batch_size=2560,
    n_epochs=3,
    learning_rate=1e-3,
    gamma=0.5,
    seed=args.seed,
    device="cpu",
)
model.learn(args.steps * market.n_agents, progress_bar=True)

for policy in ("truthful", "max-markup", model):
    report = gridzoo.evaluate("GenCoMarket", policy, episodes=20)
    print(
        f"{report.policy:>10}: joint profit {report.joint_profit:,.0f} $, exploitability {report.exploitability:,.0f} $"
    )
