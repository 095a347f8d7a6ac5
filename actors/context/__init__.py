"""Builds each prompt."""
