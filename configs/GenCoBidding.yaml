env: gridzoo/GenCoBidding-v0
steps: 2_000_000
val_episodes: 64
validations: 10
hyperparameters:
  learning_rate: 2e-3
  final_learning_rate: 0
  gamma: 0.5
  reward_scale: 1e-3
  final_log_std: -2.5

when:
  lstm:
    steps: 500_000
