"""The base of every client, and the history that it attaches to each message."""

from mnemobus.actors.interactive.layer import InteractiveLayer

__all__ = ["InteractiveLayer"]
