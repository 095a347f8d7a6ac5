"""Puts a question to the person at the terminal."""

import os
import sys
import termios
from contextlib import suppress

import anyio
import msgspec

from mnemobus.actors.frontends.cli.output import hanging_indent
from mnemobus.actors.lib.text.display import inert, one_line
from mnemobus.schemas.approvals import Approval

_SHOWN_STRUCTURE = 200


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


async def typed_line(prompt: str) -> str:
    """What was typed before the question is dropped, so that it cannot answer it."""
    with suppress(termios.error):
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print(inert(prompt), end="", file=sys.stderr, flush=True)
    try:
        await anyio.wait_readable(sys.stdin.fileno())
    except BaseException:
        print(file=sys.stderr)
        raise
    return os.read(sys.stdin.fileno(), 4096).decode(errors="replace").strip()


async def confirmed(question: str) -> bool:
    return (await typed_line(f"{question} [y/N] ")).lower() in ("y", "yes", "是", "好")


def describe_approval(approval: Approval) -> str:
    """Text is shown whole, since that is what is being agreed to. An earlier step's structure is only named."""
    lines = [f"{one_line(approval.skill)} needs approval. {one_line(approval.reason, 400)}"]
    for name, value in approval.arguments.items():
        shown = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        if value not in (None, "", []):
            is_long_structure = isinstance(value, dict) and "findings" in value
            text = one_line(shown, _SHOWN_STRUCTURE) if is_long_structure else shown
            lines.append(hanging_indent(f"  {one_line(name)}: ", text))
    return "\n".join(lines)
