env: gridzoo/GenCoBidding-v0
steps: 400_000
val_episodes: 64
validations: 5
hyperparameters:
  imitation_steps: 4_000_000
  teacher: rule
  activation: relu
  # The best bid lies just under a rival's, and a little more loses the sale. So PPO takes very small steps.
  learning_rate: 3e-6
  final_learning_rate: 0
  log_std_init: -6.5
  final_log_std: -7.5
  gamma: 0
  reward_scale: 1e-3

when:
  lstm:
    steps: 500_000
    validations: 10
    hyperparameters:
      imitation_steps: 0
      activation: tanh
      learning_rate: 2e-3
      log_std_init: -0.7
      final_log_std: -2.5
      gamma: 0.5
