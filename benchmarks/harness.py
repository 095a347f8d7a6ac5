"""What every benchmark reports with."""

import os
import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


def seconds_for(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@dataclass(frozen=True)
class Table:
    """Its text is Markdown."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def hardware() -> str:
    from mnemobus.actors.embedder.encoder import has_vnni

    processor = platform.machine() + " with VNNI" * has_vnni()
    return f"{os.cpu_count()} cores, {processor}, {platform.system()}, Python {platform.python_version()}"
