"""Owns a turn, from the user's message to the one reply."""
