env: gridzoo/NetworkCommitment-v0
algo: maskable
steps: 1_000_000
n_envs: 128
hyperparameters:
  n_steps: 24
  batch_size: 512
  n_epochs: 1
  learning_rate: 3e-4
  final_learning_rate: 0
  gamma: 1.0
  gae_lambda: 0.8
  net_arch: [64, 64]
  activation: silu
  ordered_choices: true
  reward_scale: 5
  reward_knee: 1
  teacher: rule
  imitation_epochs: 2
  imitation_batch_size: 128

when:
  maskable:
    hyperparameters: {imitation_steps: 100_000}
  maskable features:
    hyperparameters: {entry_width: 32}  # 0 gives an MLP
  entry_width:
    hyperparameters: {learning_rate: 7e-4, imitation_learning_rate: 1e-2}
  lstm:
    hyperparameters: {learning_rate: 2e-3, net_arch: [64], reward_knee: 0.05}
