env: gridzoo/MultiperiodDispatch-v0
options: {}
algo: lstm
policies: shared
seed: 0
steps: 256
n_envs: 8
threads: 1
validations: 2
val_episodes: 3
test_episodes: 3
hyperparameters:
  n_steps: 8
  batch_size: 2048
  n_epochs: 4
  learning_rate: 0.002
  final_learning_rate: 0.0
  gamma: 1.0
  gae_lambda: 0.8
  clip_range: 0.2
  ent_coef: 0.0
  vf_coef: 0.5
  max_grad_norm: 0.5
  net_arch:
  - 4
  value_net_arch:
  - 2
  activation: silu
  log_std_init: -0.7
  final_log_std: -2.5
  reward_scale: 1.0
  bounded_mean: false
  ordered_choices: false
  reward_knee: null
  lstm_hidden_size: 2
