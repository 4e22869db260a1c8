"""PPO with an LSTM on any gridzoo environment, in plain sb3-contrib. Copy it, and make it your own."""

import argparse

import torch
from sb3_contrib import RecurrentPPO

import gridzoo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("env", nargs="?", default="DCOPF")
parser.add_argument("--steps", type=int, default=300_000)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

torch.set_num_threads(1)  # networks this small gain nothing from more
env = gridzoo.make_sb3_vec(args.env, n_envs=512)
model = RecurrentPPO(
    "MlpLstmPolicy",
    env,
    n_steps=16,
    batch_size=1024,
    n_epochs=3,
    learning_rate=1e-3,
    policy_kwargs={"log_std_init": -0.7, "lstm_hidden_size": 64},
    seed=args.seed,
    device="cpu",
)
model.learn(args.steps, progress_bar=True)

for policy in ("random", model, "reference"):
    report = gridzoo.evaluate(args.env, policy)
    print(f"{report.policy:>10}: score {report.mean_score:.3f}")
