"""Fits what was retrieved into a token budget. All of it is pure functions."""
