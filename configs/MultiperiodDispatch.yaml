env: gridzoo/MultiperiodDispatch-v0
steps: 3_000_000
hyperparameters:
  n_steps: 32
  batch_size: 2048
  n_epochs: 4
  learning_rate: 2e-3
  final_learning_rate: 0
  gamma: 1.0
  gae_lambda: 0.8
  net_arch: [80, 80]
  activation: silu
  final_log_std: -2.5

when:
  ppo hard:
    steps: 10_000_000
    validations: 10
  lstm:
    steps: 1_000_000
  case:
    steps: 3_000_000
    n_envs: 256
    validations: 10
    val_episodes: 100
    hyperparameters:
      n_steps: 48
      batch_size: 1024
      n_epochs: 3
      learning_rate: 1e-3
      net_arch: [192, 192]
      value_net_arch: [64, 64]
      reward_knee: 0.3  # a broken limit can cost many days' fuel
      reward_scale: 5
      log_std_init: -1
      final_log_std: -2.8
  ppo case:
    hyperparameters: {imitation_steps: 70_000}
  case imitation_steps:
    hyperparameters: {imitation_epochs: 30, learning_rate: 3e-4, log_std_init: -2}
  ppo case graph:
    steps: 50_000
    n_envs: 64
    validations: 4
    hyperparameters:
      graph_rounds: 3
      imitation_steps: 40_000
      imitation_epochs: 3
      imitation_batch_size: 128
      n_steps: 24
      batch_size: 256
      n_epochs: 1
      learning_rate: 2e-4
      log_std_init: -2.3
  lstm case:
    steps: 500_000
    n_envs: 128
    hyperparameters: {n_steps: 24, net_arch: [64], final_log_std: -2}
