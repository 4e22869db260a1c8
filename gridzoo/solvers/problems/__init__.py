"""The grid problems, each a short list of constraints on one model."""
