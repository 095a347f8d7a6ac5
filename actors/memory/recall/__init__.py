"""Decides which hits answer a question. Start at `pipeline.py`."""
