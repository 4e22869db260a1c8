"""Configs, training and evaluation, for any task."""
