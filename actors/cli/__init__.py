"""The `mnemobus` command."""

from mnemobus.actors.cli.program import main

__all__ = ["main"]
