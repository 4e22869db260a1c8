"""Load files as a data frame of whole days, and that as a `Profile`."""
