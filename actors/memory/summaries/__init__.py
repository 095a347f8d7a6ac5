"""Keeps each conversation's summary."""
