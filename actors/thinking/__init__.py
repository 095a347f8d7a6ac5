"""Decides a turn's next step, with a language model or without one."""
