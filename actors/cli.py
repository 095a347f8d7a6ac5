"""The entry point of the `mnemobus` command."""

from mnemobus.actors.frontends.cli.program import main

__all__ = ["main"]
