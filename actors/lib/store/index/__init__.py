"""The hybrid index of words and vectors."""
