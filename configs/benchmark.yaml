# The results table of docs/results.md: gridzoo sweep configs/benchmark.yaml
grid: {seed: [0, 1, 2]}
groups:
  - env: EconomicDispatch
  - env: DCOPF
  - env: DCOPF
    options: {case: case118_ieee}
  - env: N1Security
  - env: NodalPricing
  - env: MultiperiodDispatch
  - env: MultiperiodDispatch
    options: {forecast_noise: 0.1}
    steps: 1_000_000
    grid: {algo: [ppo, lstm]}
    stress:
      noise 0.2: {forecast_noise: 0.2}
  - env: GenCoBidding
    grid: {algo: [ppo, lstm]}
    other_difficulties: false
    stress:
      truthful rivals: {rivals: truthful}
  - env: GenCoMarket
    other_difficulties: false
  - env: UnitCommitment
    grid: {algo: [maskable, lstm]}
  - env: EmergencyOps
    grid: {algo: [maskable, lstm]}
    stress:
      118 buses: {case: case118_ieee}
      task_easy: {scenario: task_easy}
      task_medium: {scenario: task_medium}
      task_hard: {scenario: task_hard}
