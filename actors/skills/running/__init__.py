"""Checks a call against its grant, and runs it in a process that can be killed."""
