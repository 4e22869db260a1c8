"""The parts of NodalPricing: its stories, its filters, its rubric and its text."""
