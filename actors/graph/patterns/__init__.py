"""Finds the chains of calls that recur, and makes recipes of them."""
