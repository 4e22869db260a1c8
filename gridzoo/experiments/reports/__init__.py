"""Finished runs as tables, curves and a page."""
