env: gridzoo/N1Security-v0
steps: 4_000_000
val_episodes: 4000
hyperparameters:
  n_steps: 32
  batch_size: 2048
  n_epochs: 4
  learning_rate: 2e-3
  final_learning_rate: 0
  net_arch: [80, 80, 80]
  value_net_arch: [64, 64]
  activation: silu
  final_log_std: -3

when:
  ppo hard:
    hyperparameters: {imitation_steps: 3_000_000}
  hard imitation_steps:
    steps: 4_000_000
    validations: 10
    hyperparameters:
      imitation_epochs: 7
      net_arch: [224, 224, 224]
      n_epochs: 2
      learning_rate: 3e-4
      log_std_init: -2.3
      final_log_std: -3.7
  case:
    steps: 1_500_000
    val_episodes: 1000
    hyperparameters: {n_steps: 16, batch_size: 1024, n_epochs: 3, net_arch: [64, 64], final_log_std: null}
  ppo hard case:
    hyperparameters: {imitation_steps: 0}
  lstm:
    steps: 500_000
  lagrangian:
    hyperparameters: {cost_budget: 2}  # MW: about twice what `rule` has on medium's val
