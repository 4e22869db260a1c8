"""The `gridzoo` command: arguments in, tables out."""

from gridzoo.cli.commands import main

__all__ = ["main"]
