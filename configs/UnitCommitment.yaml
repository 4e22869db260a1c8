env: gridzoo/UnitCommitment-v0
algo: maskable
steps: 3_000_000
hyperparameters:
  n_steps: 24
  batch_size: 2048
  n_epochs: 2
  learning_rate: 1e-3
  final_learning_rate: 0
  gamma: 1.0
  gae_lambda: 0.8
  net_arch: [128, 128]
  activation: silu
  ordered_choices: true
  reward_knee: 0.3

when:
  maskable:
    hyperparameters: {imitation_steps: 100_000, teacher: rule}
  imitation_steps:
    steps: 2_500_000
    hyperparameters: {n_steps: 12, batch_size: 1024, learning_rate: 3e-4, reward_scale: 0.5, reward_knee: null}
  lstm:
    steps: 1_200_000
    hyperparameters: {n_steps: 12, batch_size: 1024, learning_rate: 2e-3, net_arch: [64], lstm_hidden_size: 96}
