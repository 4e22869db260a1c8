# The results table of docs/results.md: gridzoo sweep configs/benchmark.yaml
grid: {seed: [0, 1, 2]}
groups:
  - grid: {env: [DCOPF, N1Security, NodalPricing, MultiperiodDispatch, EmergencyOps]}
    options: {difficulty: hard}
  - env: DCOPF
    options: {case: case118_ieee}
    steps: 6_000_000
    validations: 10
    val_episodes: 4000
    hyperparameters:
      imitation_steps: 3_000_000
      imitation_learning_rate: 3e-3
      imitation_epochs: 8
      net_arch: [192, 192, 192]
      n_epochs: 2
      learning_rate: 1e-4
      log_std_init: -3.6
      final_log_std: -4.8
  - grid: {env: [EconomicDispatch, DCOPF, N1Security, NodalPricing, MultiperiodDispatch]}
  - env: MultiperiodDispatch
    options: {forecast_noise: 0.1}
    steps: 1_000_000
    grid: {algo: [ppo, lstm]}
    stress:
      noise 0.2: {forecast_noise: 0.2}
  - env: MultiperiodDispatch
    options: {case: case118_ieee}
    grid: {algo: [ppo, lstm]}
  - env: MultiperiodDispatch
    options: {case: case118_ieee, observation: graph}
  - env: GenCoBidding
    grid: {algo: [ppo, lstm]}
    other_difficulties: false
    stress:
      truthful rivals: {rivals: truthful}
  - env: GenCoMarket
    other_difficulties: false
  - env: UnitCommitment
    grid: {algo: [maskable, lstm]}
  - env: NetworkCommitment
  - env: NetworkCommitment
    hyperparameters: {entry_width: 0}
  - env: NetworkCommitment
    algo: lstm
  - env: EmergencyOps
    grid: {algo: [maskable, lstm]}
    stress:
      118 buses: {case: case118_ieee}
      task_easy: {scenario: task_easy}
      task_medium: {scenario: task_medium}
      task_hard: {scenario: task_hard}
