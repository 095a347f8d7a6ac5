"""Scores every skill for a piece of text."""

__all__: list[str] = []
