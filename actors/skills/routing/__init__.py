"""Scores every skill for a piece of text."""
