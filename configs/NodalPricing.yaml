env: gridzoo/NodalPricing-v0
steps: 5_500_000
val_episodes: 4000
hyperparameters:
  learning_rate: 3e-3
  final_learning_rate: 0
  log_std_init: -0.3
  ent_coef: 0.01  # votes are all or nothing, so exploration must not die early
  net_arch: [80, 80, 80]
  value_net_arch: [64]
  activation: silu

when:
  case:
    steps: 1_000_000
    val_episodes: 500
  lstm:
    steps: 500_000
