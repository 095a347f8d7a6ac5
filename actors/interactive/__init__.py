"""The base of every client, and the history that it attaches to each message."""

from mnemobus.actors.interactive.layer import InteractiveLayer
from mnemobus.actors.interactive.memory import InteractiveMemory

__all__ = ["InteractiveLayer", "InteractiveMemory"]
