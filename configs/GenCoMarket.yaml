env: gridzoo/GenCoMarket-v0
policies: separate
steps: 3_000_000
n_envs: 256
val_episodes: 32
hyperparameters:
  n_steps: 24
  batch_size: 2048
  n_epochs: 3
  learning_rate: 1e-3
  final_learning_rate: 0
  gamma: 0.0
  reward_scale: 1e-4
  log_std_init: -0.5
