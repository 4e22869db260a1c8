env: gridzoo/NodalPricing-v0
steps: 4_500_000
val_episodes: 4000
hyperparameters:
  n_steps: 32
  batch_size: 2048
  n_epochs: 4
  learning_rate: 2e-3
  final_learning_rate: 0
  net_arch: [96, 96]
  value_net_arch: [64, 64]
  activation: silu

when:
  case:
    steps: 1_000_000
    val_episodes: 500
  lstm:
    steps: 500_000
