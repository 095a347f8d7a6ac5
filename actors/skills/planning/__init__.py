"""Turns scores into a chain of steps with their arguments. Start at `pipeline.py`."""
