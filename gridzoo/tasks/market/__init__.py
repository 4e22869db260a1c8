"""The GenCo market.

What it is: `options`, `network`, `units`, `firms` and `instances`, which `exchange` ties together.
A period: `offers`, `settlement` and `storage`, in `dynamics`; and what a firm sees, in `observation` and `visible`.
Better bids: `search` for one period, and `look_ahead` for a day.
The verdict: `deviations`, `equilibrium`, `welfare` and `record`, in `metrics`.
"""
