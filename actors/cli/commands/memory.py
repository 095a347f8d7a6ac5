"""Adding to memory, and searching it."""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime, time

from mnemobus.actors.cli.invocation import Invocation
from mnemobus.actors.cli.output import NO_MATCH, Result, hanging, local_time, notice, one_line
from mnemobus.actors.cli.parser import Options
from mnemobus.actors.interactive.layer import local_zone
from mnemobus.bus import Bus
from mnemobus.schemas.memory import AddMemory, ImportMessages, PastMessage, Record, RecordFilter, SearchMemory

_CHUNK_MESSAGES = 256
_CHUNK_CHARACTERS = 200_000


async def add(invocation: Invocation) -> Result:
    async def one(bus: Bus, options: Options, text: str) -> Result:
        command = AddMemory(
            text=text, kind=options.kind, key=options.key, category=options.category, time_zone=local_zone()
        )
        record_id = await bus.ask(command)
        return Result({"id": record_id}, f"Kept as {record_id}.")

    return await invocation.each_text("text", one)


async def search(invocation: Invocation) -> Result:
    noticed: set[str] = set()

    async def one(bus: Bus, options: Options, text: str) -> Result:
        found = await bus.ask(
            SearchMemory(text=text, k=options.k, where=record_filter(options), time_zone=local_zone())
        )
        if found.notice and not noticed:
            noticed.add(found.notice)
            notice(found.notice)
        if not found.hits:
            return Result(found, status=NO_MATCH, note="Nothing matches.")
        return Result(found, "\n".join(describe_record(hit, f"{hit.score:5.2f}  ") for hit in found.hits))

    return await invocation.each_text("query", one)


def describe_record(record: Record, label: str = "") -> str:
    facts = [record.id, record.kind, local_time(record.time)]
    facts += [f"{name} {value}" for name in ("key", "session") if (value := getattr(record, name))]
    facts += [f"replaced by {record.replaced_by}"] * bool(record.replaced_by)
    speaker = f"{record.speaker}: " if record.speaker else ""
    return hanging(label, f"{one_line(speaker + record.text, 300)}\n  {one_line(', '.join(facts), 300)}")


def record_filter(options: Options) -> RecordFilter:
    exact = {
        name: getattr(options, name) for name in ("role", "speaker", "session", "project", "key", "category", "origin")
    }
    return RecordFilter(
        kinds=tuple(options.kind or ()), since=_bound(options.since, 0), until=_bound(options.until, 1), **exact
    )


def _bound(text: str | None, side: int) -> datetime | None:
    if text is None:
        return None
    from mnemobus.actors.cli.past_messages import parse_time
    from mnemobus.actors.text.dates import find_dates

    spans = find_dates(text, datetime.now().astimezone().date())
    if len(spans) == 1 and spans[0].position == (0, len(text)):
        return datetime.combine((spans[0].start, spans[0].end)[side], time()).astimezone()
    return parse_time(text, ("--since", "--until")[side])


async def import_file(invocation: Invocation) -> Result:
    from mnemobus.actors.cli.past_messages import read_past_messages

    messages = read_past_messages(invocation.options.file)
    added = skipped = 0
    conflicts: list[str] = []
    async with invocation.bus() as bus:
        for chunk in _chunks(messages):
            counts = await bus.ask(ImportMessages(past_messages=chunk))
            added, skipped = added + counts.added, skipped + counts.skipped
            conflicts += counts.conflicts
            if sys.stderr.isatty():
                end = "\r\x1b[K" if added + skipped == len(messages) else ""
                print(f"\rImporting: {added + skipped:,} of {len(messages):,}", end=end, file=sys.stderr, flush=True)
    if conflicts:
        notice(
            f"warning: {len(conflicts):,} ids, such as {conflicts[0]!r}, are held already with other text, and were "
            "skipped. Give this file's messages ids of their own, or none."
        )
    data = {"added": added, "skipped": skipped, "conflicts": conflicts}
    return Result(data, f"Added {added:,}; skipped {skipped:,} that were held or forgotten already.")


def _chunks(messages: Sequence[PastMessage]) -> Iterator[tuple[PastMessage, ...]]:
    start = size = 0
    for end, message in enumerate(messages, 1):
        size += len(message.text)
        if end - start == _CHUNK_MESSAGES or size >= _CHUNK_CHARACTERS or end == len(messages):
            yield tuple(messages[start:end])
            start, size = end, 0
