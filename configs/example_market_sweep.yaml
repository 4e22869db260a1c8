# What do a merger, forward contracts and the settlement rule do to the price and to welfare?
# gridzoo sweep configs/example_market_sweep.yaml
env: GenCoMarket
algo: fictitious
steps: 15_000
n_envs: 32
val_episodes: 1
test_episodes: 6
other_difficulties: false
hyperparameters: {fineness: 16, n_bins: 32, net_arch: [64, 64], learning_rate: 3e-3}
grid:
  owners:
    - null                                 # each of the five units is a firm
    - {north: [0, 1, 4], south: [2, 3]}    # the cheap units merge, and so do the dear ones
  settlement: [uniform, pay-as-bid]
  contract_share: [0, 0.5, 0.9]
