"""The grid's problems, each a short list of named constraints."""
