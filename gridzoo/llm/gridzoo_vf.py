"""Installed as the top-level module `gridzoo_vf`, since `verifiers` loads no other kind."""

from gridzoo.llm.client.vf import GridEnv, GridHarness, GridTaskset

__all__ = ["GridEnv", "GridHarness", "GridTaskset"]
