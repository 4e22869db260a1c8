env: gridzoo/UnitCommitment-v0
algo: maskable
steps: 2_500_000
hyperparameters:
  imitation_steps: 100_000
  teacher: rule
  n_steps: 12
  batch_size: 1024
  n_epochs: 2
  learning_rate: 3e-4
  final_learning_rate: 0
  gamma: 1.0
  gae_lambda: 0.8
  net_arch: [128, 128]
  activation: silu
  ordered_choices: true
  reward_scale: 0.5

when:
  lstm:
    steps: 1_200_000
    hyperparameters:
      imitation_steps: 0
      learning_rate: 2e-3
      net_arch: [64]
      lstm_hidden_size: 96
      reward_scale: 1.0
      reward_knee: 0.3
