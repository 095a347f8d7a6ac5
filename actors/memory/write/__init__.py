"""Stores records, and links each correction to what it corrects. Start at `pipeline.py`."""
