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
    hyperparameters: {imitation_steps: 4_000_000}
  hard imitation_steps:
    steps: 3_000_000
    validations: 10
    hyperparameters:
      teacher: rule  # the reference follows one plan, and is no guide once the policy has left it
      imitation_epochs: 5
      net_arch: [160, 160, 160]
      value_net_arch: [64, 64]
      n_epochs: 2
      learning_rate: 1e-4
      log_std_init: -2.7
      final_log_std: -3.5
  lstm:
    steps: 1_000_000
