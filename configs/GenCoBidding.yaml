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
  ppo:
    hyperparameters: {imitation_steps: 4_000_000, teacher: rule}
  imitation_steps:
    steps: 400_000
    validations: 5
    hyperparameters:
      activation: relu
      # The best bid lies just under a rival's, and a little more loses the sale. So PPO takes very small steps.
      learning_rate: 3e-6
      log_std_init: -6.5
      final_log_std: -7.5
      gamma: 0
  lstm:
    steps: 500_000
