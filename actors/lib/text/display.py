"""Makes stored text fit to be shown."""

import re
import sys
from datetime import datetime

# Control characters drive a terminal, and the bidirectional overrides reorder what it shows.
ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Return text that a terminal will only display, with its control characters spelled out."""
    return ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 120) -> str:
    flat = " ".join(text[: limit * 4].split())
    return flat if len(flat) <= limit and len(text) <= limit * 4 else flat[: limit - 1] + "…"


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def notice(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)
