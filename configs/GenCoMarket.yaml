env: gridzoo/GenCoMarket-v0
policies: separate
steps: 1_200_000
n_envs: 256
validations: 15
val_episodes: 40
hyperparameters:
  n_steps: 24
  batch_size: 2048
  learning_rate: 2e-3
  final_learning_rate: 0
  gamma: 0  # ramps seldom bind, so each half-hour is nearly a game of its own
  reward_scale: 1e-4
  activation: silu
  value_net_arch: [32, 32]
  # Undercutting pays only after a jump in price, so a firm must keep exploring to find it. With less noise than
  # the final amount, the firms chase each other around the loads that have no pure equilibrium.
  bounded_mean: true
  ent_coef: 0.05
  log_std_init: 0
  final_log_std: -2.2

when:
  lstm:
    steps: 500_000
    validations: 10
