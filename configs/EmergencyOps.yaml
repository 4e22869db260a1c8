env: gridzoo/EmergencyOps-v0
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
  reward_knee: 2
  reward_scale: 0.5

when:
  hard:
    steps: 7_000_000
    hyperparameters: {n_epochs: 2, ent_coef: 0.003}
  lstm:
    steps: 800_000
    hyperparameters: {n_steps: 12, n_epochs: 2, net_arch: [64], lstm_hidden_size: 96}
