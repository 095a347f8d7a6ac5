"""Indexing documents, and searching every source."""

import os
import sys
import time
from collections import Counter
from pathlib import Path

import anyio

from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import NO_MATCH, Result, hanging, table
from mnemobus.actors.frontends.cli.parser import Options
from mnemobus.actors.interactive.layer import check_text, local_zone
from mnemobus.actors.lib.text.display import notice, one_line
from mnemobus.bus import Bus
from mnemobus.bus.ids import new_id
from mnemobus.schemas.base import Command
from mnemobus.schemas.knowledge import (
    AddKnowledge,
    Document,
    KnowledgeChanges,
    KnowledgeProgress,
    ListKnowledge,
    RemoveKnowledge,
    SearchKnowledge,
    SyncKnowledge,
)

_SHOWN_SKIPS = 20
_LOGGED_SECONDS = 5.0


def _absolute(paths: list[str]) -> tuple[str, ...]:
    for path in paths:
        check_text(path, "path")
    return tuple(os.path.realpath(Path(path).expanduser()) for path in paths)


async def add(invocation: Invocation) -> Result:
    return await _change(
        invocation, AddKnowledge(paths=_absolute(invocation.options.paths), source=invocation.options.source)
    )


async def remove(invocation: Invocation) -> Result:
    return await _change(invocation, RemoveKnowledge(paths=_absolute(invocation.options.paths)))


async def sync(invocation: Invocation) -> Result:
    return await _change(invocation, SyncKnowledge())


async def _change(invocation: Invocation, command: Command[KnowledgeChanges]) -> Result:
    command_id = new_id()
    async with invocation.bus() as bus, bus.listen(KnowledgeProgress) as signals, anyio.create_task_group() as tasks:

        async def show_progress() -> None:
            shown_at, is_live = -_LOGGED_SECONDS, sys.stderr.isatty()
            async for each in signals:
                is_last = each.done == each.total
                if each.command_id == command_id and (
                    is_live or is_last or time.monotonic() > shown_at + _LOGGED_SECONDS
                ):
                    shown_at, end = time.monotonic(), "\r" if is_live and not is_last else "\n"
                    print(f"Read {each.done:,} of {each.total:,} files", end=end, file=sys.stderr, flush=True)

        tasks.start_soon(show_progress)
        changes = await bus.ask(command, event_id=command_id)
        tasks.cancel_scope.cancel()
    lines = [f"Skipped {one_line(each.path, 300)}: {each.reason}" for each in changes.skipped[:_SHOWN_SKIPS]]
    lines += [
        f"Skipped {count:,} more: {reason}"
        for reason, count in Counter(each.reason for each in changes.skipped[_SHOWN_SKIPS:]).items()
    ]
    counts = ", ".join(f"{getattr(changes, name):,} {name}" for name in ("added", "updated", "removed", "unchanged"))
    return Result(changes, "\n".join([*lines, f"Files: {counts}."]), note=changes.notice or "")


async def list_documents(invocation: Invocation) -> Result:
    documents: list[Document] = []
    async with invocation.bus() as bus:
        while page := await bus.ask(ListKnowledge(after=documents[-1].path if documents else "")):
            documents += page
    text = (
        table(("SOURCE", "CHUNKS", "PATH"), ((each.collection, each.chunks, each.path) for each in documents))
        if documents
        else ""
    )
    return Result(
        {"documents": documents},
        text,
        note="" if documents else "Nothing is indexed. Run `mnemobus knowledge add PATH`.",
    )


async def search(invocation: Invocation) -> Result:
    async def one(bus: Bus, options: Options, text: str) -> Result:
        found = await bus.ask(
            SearchKnowledge(text=text, k=options.k, only=tuple(options.source or ()), time_zone=local_zone())
        )
        hits = (
            f"{each.score:6.2f}  {one_line(each.place, 300)}\n{hanging(' ' * 8, one_line(each.text, 240))}"
            for each in found.hits
        )
        problems = [f"{each.name}: {each.problem}" for each in found.sources if each.problem]
        if options.json:
            for problem in problems:
                notice(problem)
        return Result(
            found,
            "\n".join(hits),
            0 if found.hits else NO_MATCH,
            "\n".join(problems + ["Nothing matches."] * (not found.hits)),
        )

    return await invocation.each_text("query", one)
