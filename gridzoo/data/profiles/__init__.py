"""Load files as a `Profile`."""
