env: MultiperiodDispatch
steps: 256
n_envs: 8
validations: 2
val_episodes: 5
test_episodes: 5
hyperparameters: {n_steps: 8, net_arch: [4], value_net_arch: [2]}
grid: {seed: [0, 1]}
