"""Coding agents: their hooks, their settings and their transcripts."""
