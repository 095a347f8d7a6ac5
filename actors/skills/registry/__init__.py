"""Knows every skill, wherever it comes from."""
