"""Readers of other programs' conversations and runs."""
