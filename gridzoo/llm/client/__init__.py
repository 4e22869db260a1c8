"""Sessions played by a model behind an endpoint."""
