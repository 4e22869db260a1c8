# How close fictitious play comes to an equilibrium: gridzoo sweep configs/GenCoMarket_equilibrium.yaml
env: GenCoMarket
algo: fictitious
val_episodes: 4  # it keeps its last policy, so these only feed the curve
other_difficulties: false
groups:
  - grid: {seed: [0, 1, 2]}
  - options:
      case: case39_epri
      owners: {first: [0, 3, 6, 7], second: [1, 4, 9], third: [2, 5, 8]}
    steps: 20_000
    n_envs: 32
    test_episodes: 10
