"""Reads tables as people save them, and analyses them."""
