"""The tasks as text, for language models."""
