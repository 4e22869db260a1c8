env: gridzoo/EmergencyOps-v0
options: {reward: energy}
algo: maskable
steps: 2_000_000
hyperparameters:
  n_steps: 24
  batch_size: 1024
  n_epochs: 3
  learning_rate: 2e-3
  final_learning_rate: 0
  gamma: 1.0
  gae_lambda: 0.8
  ent_coef: 0.005
  net_arch: [128, 128]
  activation: silu

when:
  lstm:
    steps: 800_000
    hyperparameters: {n_steps: 12, n_epochs: 2, net_arch: [64], lstm_hidden_size: 96}
