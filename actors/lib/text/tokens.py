"""Estimates how many tokens a language model will count."""

import re

_PIECE = re.compile(r"[A-Za-z]{1,4}|\d{1,2}|\s{2,8}|\S")


def estimate_tokens(text: str) -> int:
    """Return a count that errs on the high side, so that a prompt sized by it fits."""
    wide = sum(1 for character in text if character > "\u07ff") if not text.isascii() else 0
    return len(_PIECE.findall(text)) + (wide + 1) // 2
