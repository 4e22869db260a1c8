"""A run's config, its inputs and its folder."""
