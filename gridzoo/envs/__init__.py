"""Thin adapters that run any task through Gymnasium or Stable-Baselines3."""
