# PPO beside LSTM where the future is hidden: gridzoo sweep configs/example_sweep.yaml
env: MultiperiodDispatch
options: {forecast_noise: 0.1}
steps: 300_000
grid:
  algo: [ppo, lstm]
  seed: [0, 1, 2]
stress:
  noise 0.2: {forecast_noise: 0.2}
