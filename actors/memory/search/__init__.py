"""Finds and ranks records. Start at `pipeline.py`."""
