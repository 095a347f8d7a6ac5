"""Reads tables as people save them, and analyses them."""

__all__: list[str] = []
