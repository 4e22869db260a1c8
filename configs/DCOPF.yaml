env: gridzoo/DCOPF-v0
steps: 6_000_000
val_episodes: 4000
hyperparameters:
  learning_rate: 3e-3
  final_learning_rate: 0
  net_arch: [96, 96, 96]
  value_net_arch: [64, 64]
  activation: silu
  final_log_std: -2.7  # a limit is a cliff, and the policy keeps as far from it as its own noise reaches

when:
  case:
    steps: 5_000_000
    hyperparameters: {learning_rate: 2e-3, net_arch: [64, 64], final_log_std: null}
  lstm:
    steps: 500_000
