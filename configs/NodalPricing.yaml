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
  ppo hard:
    hyperparameters: {imitation_steps: 4_000_000}
  hard imitation_steps:
    steps: 500_000
    validations: 4
    hyperparameters:
      imitation_epochs: 6
      net_arch: [256, 256, 256]
      n_epochs: 1
      learning_rate: 1e-4
      log_std_init: -1
      ent_coef: 0
  case:
    steps: 1_000_000
    val_episodes: 500
    hyperparameters: {imitation_steps: 0}
  lstm:
    steps: 500_000
