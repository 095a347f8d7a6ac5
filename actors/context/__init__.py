"""Builds each prompt."""

__all__: list[str] = []
