"""The bundled files, and the readers of a user's own."""
