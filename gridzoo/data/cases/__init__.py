"""Grid files as a `Network`."""
