"""NodalPricing: give each bus's price, and the lines that cause it."""

from gridzoo.tasks.nodal_pricing.task import NodalPricing

__all__ = ["NodalPricing"]
