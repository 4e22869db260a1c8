"""Instances, dynamics, observations, rubrics and baselines, all written for batches."""
