"""Trains the reader's adapters, and fits the models that decide whether to answer."""
