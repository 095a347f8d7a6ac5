"""What a command prints. Stored text passes through `inert` on its way to a terminal."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from mnemobus.actors.lib.text.display import ACTIVE, inert, notice
from mnemobus.bus.errors import MnemobusError

NO_MATCH = 3
APPROVAL_NEEDED = 4


def hanging_indent(first: str, text: str) -> str:
    """Return text after a label, with its later lines indented so that none can pass for a label."""
    return first + text.replace("\n", "\n" + " " * _width(first))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(_width(row[column]) for row in cells) for column in range(len(header))]
    padded = ([cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def print_json(value: Any) -> None:
    # JSON leaves DEL, C1 and the overrides as they are. Escaped, they mean the same and do nothing.
    text = ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", msgspec.json.encode(value).decode())
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode() + b"\n")
    sys.stdout.buffer.flush()


@dataclass(frozen=True)
class Result:
    """A command's outcome, for a program and for a person. With no `data` it has printed its own."""

    data: Any = None
    text: str = ""
    status: int = 0
    note: str = ""
    """For standard error, when the output is for a person."""

    def emit(self, as_json: bool) -> int:
        if as_json and self.data is not None:
            print_json(self.data)
        elif self.text:
            print(inert(self.text), flush=True)
        if self.note and not as_json:
            notice(self.note)
        return self.status


def failed(error: MnemobusError, **details: object) -> Result:
    message = str(error).encode(errors="backslashreplace").decode()
    data = {"error": {"code": error.code, "message": message}, **details}
    return Result(data, "", error.exit_status, f"error: {message}")
