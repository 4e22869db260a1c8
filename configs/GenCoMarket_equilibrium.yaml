# How close fictitious play comes to an equilibrium: gridzoo sweep configs/GenCoMarket_equilibrium.yaml
env: GenCoMarket
algo: fictitious
val_episodes: 4  # it keeps its last policy, so these only feed the curve
other_difficulties: false
groups:
  - grid: {seed: [0, 1, 2]}
