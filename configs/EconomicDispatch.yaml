env: gridzoo/EconomicDispatch-v0
steps: 2_000_000
hyperparameters:
  learning_rate: 2e-3
  final_learning_rate: 0
  activation: silu

when:
  hard:
    steps: 4_000_000
    hyperparameters: {net_arch: [128, 128], value_net_arch: [64, 64]}
  lstm:
    steps: 500_000
