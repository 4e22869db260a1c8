env: gridzoo/DCOPF-v0
steps: 5_000_000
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
  final_log_std: -3  # a limit is a cliff, and the policy keeps as far from it as its own noise reaches

when:
  ppo hard:
    hyperparameters: {imitation_steps: 2_500_000}
  hard imitation_steps:
    steps: 4_000_000
    validations: 10
    hyperparameters:
      imitation_epochs: 6
      net_arch: [192, 192, 192]
      n_epochs: 2
      learning_rate: 3e-4
      log_std_init: -2.3
      final_log_std: -3.7
  case:
    steps: 5_000_000
    hyperparameters: {n_steps: 16, batch_size: 1024, n_epochs: 3, net_arch: [64, 64], final_log_std: null}
  ppo hard case:
    hyperparameters: {imitation_steps: 0}
  ppo medium case features:
    hyperparameters: {imitation_steps: 400_000}
  medium case features imitation_steps:
    steps: 500_000
    validations: 5
    val_episodes: 2000
    hyperparameters:
      imitation_epochs: 9
      imitation_learning_rate: 5e-3
      net_arch: [96, 96]
      n_epochs: 2
      learning_rate: 3e-4
      log_std_init: -3
      final_log_std: -3.8
  lstm:
    steps: 500_000
  ppo graph:
    hyperparameters: {imitation_steps: 300_000}
  graph imitation_steps:
    steps: 100_000
    validations: 5
    val_episodes: 2000
    hyperparameters:
      imitation_epochs: 2
      imitation_batch_size: 256
      imitation_learning_rate: 3e-3
      n_steps: 16
      batch_size: 1024
      n_epochs: 2
      learning_rate: 1e-4
      log_std_init: -2.7
      final_log_std: -3.7
  ppo graph case:
    hyperparameters: {imitation_steps: 200_000}
  graph case imitation_steps:  # more noise teaches a margin, which a grid that it has not seen needs
    steps: 500_000
    hyperparameters: {batch_size: 512, n_epochs: 1, learning_rate: 7e-4, log_std_init: -1.7, final_log_std: -2.5}
