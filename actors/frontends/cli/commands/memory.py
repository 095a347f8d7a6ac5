"""Adding to memory, and looking into it."""

import msgspec

from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.moments import parse_moment
from mnemobus.actors.frontends.cli.output import NO_MATCH, Result, hanging_indent, table
from mnemobus.actors.frontends.cli.parser import Options
from mnemobus.actors.interactive.layer import local_zone
from mnemobus.actors.lib.text.display import local_time, notice, one_line
from mnemobus.bus import Bus, InputError
from mnemobus.bus.errors import did_you_mean
from mnemobus.schemas.memory import (
    PROFILE_KEY,
    AddMemory,
    ListRecords,
    Record,
    RecordFilter,
    SearchMemory,
    ShowIndex,
    ShowProfile,
    ShowRecord,
)

_CORRECTABLE = ("expertise", "style", "language", "topics")
_PAGE_RECORDS = 200


async def add(invocation: Invocation) -> Result:
    async def one(bus: Bus, options: Options, text: str) -> Result:
        if options.everywhere and options.kind != "rule":
            raise InputError(
                "--everywhere goes with --kind rule. Personal facts and preferences go everywhere already."
            )
        command = AddMemory(
            text=text,
            kind=options.kind,
            key=options.key,
            replaces=options.replaces,
            category=options.category,
            everywhere=options.everywhere,
            time_zone=local_zone(),
        )
        record_id = await bus.ask(command)
        versions = (await bus.ask(ShowRecord(id=record_id))).history if options.kind == "rule" else ()
        replaced = [f"It replaces: {one_line(version.text)}" for version in versions[-2:-1]]
        return Result({"id": record_id}, "\n".join([f"Kept as {record_id}.", *replaced]))

    return await invocation.run_on_texts("text", one)


async def search(invocation: Invocation) -> Result:
    shown_notices: set[str] = set()

    async def one(bus: Bus, options: Options, text: str) -> Result:
        where, as_of = record_filter(options), parse_moment(options.as_of, "--as-of")
        query = SearchMemory(text=text, k=options.k, where=where, time_zone=local_zone(), as_of=as_of)
        found = await bus.ask(query)
        if found.notice and not shown_notices:
            shown_notices.add(found.notice)
            notice(found.notice)
        if not found.hits:
            return Result(found, status=NO_MATCH, note="Nothing matches.")
        return Result(found, "\n".join(describe_record(hit, f"{hit.score:5.2f}  ") for hit in found.hits))

    return await invocation.run_on_texts("query", one)


async def list_records(invocation: Invocation) -> Result:
    options, records = invocation.options, list[Record]()
    where, size, before = record_filter(options), _PAGE_RECORDS if options.all else options.n, options.before
    async with invocation.bus() as bus:
        while True:
            page = await bus.ask(ListRecords(where=where, limit=size, before=before))
            records += page
            before = page[-1].id if len(page) == size else None
            if before is None or not options.all:
                break
    note = f"For more: --before {before}, or --all." if before else "" if records else "There are no records."
    return Result({"records": records, "next": before}, "\n".join(map(describe_record, records)), note=note)


async def show(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        found = await bus.ask(ShowRecord(id=invocation.options.id))
    fields = {**msgspec.structs.asdict(found.record), "time": local_time(found.record.time)}
    lines = [
        hanging_indent(f"{name:<12} ", ", ".join(value) if name == "sources" else value)
        for name, value in fields.items()
        if value
    ]
    if len(found.history) > 1:
        rows = (
            (
                local_time(version.since),
                local_time(version.until) if version.until else "now",
                version.id,
                one_line(version.text),
            )
            for version in found.history
        )
        lines += ["", table(("FROM", "UNTIL", "ID", "TEXT"), rows)]
    return Result({**msgspec.structs.asdict(found.record), "history": found.history}, "\n".join(lines))


async def profile(invocation: Invocation) -> Result:
    corrections = [setting.partition("=") for setting in invocation.options.set or ()]
    for trait, _, value in corrections:
        if trait not in _CORRECTABLE or not value.strip():
            raise InputError(
                f"--set takes TRAIT=VALUE, for one of {', '.join(_CORRECTABLE)}.{did_you_mean(trait, _CORRECTABLE)}"
            )
    async with invocation.bus() as bus:
        for trait, _, value in corrections:
            await bus.ask(AddMemory(text=value, kind="fact", key=PROFILE_KEY + trait, time_zone=local_zone()))
        found = await bus.ask(ShowProfile())
    rows = []
    for name, traits in msgspec.structs.asdict(found).items():
        for known in traits if isinstance(traits, tuple) else [traits] * (traits is not None):
            how = "stated" if known.stated else "inferred"
            rows.append((name.replace("_", " "), one_line(known.value, 70), how, " ".join(known.sources[:2])))
    note = "Correct it with --set, or forget a record that it shows." if rows else "Nothing is known yet."
    return Result(found, table(("TRAIT", "VALUE", "HOW", "SHOWN BY"), rows) if rows else "", note=note)


async def index(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        state = await bus.ask(ShowIndex())
    embedded, model = state.entries - state.pending, state.model or "no model yet"
    return Result(state, f"{embedded:,} of {state.entries:,} records have a vector, by {model}.")


def describe_record(record: Record, label: str = "") -> str:
    facts = [record.id, record.kind, local_time(record.time)]
    facts += [f"{name} {value}" for name in ("key", "session") if (value := getattr(record, name))]
    facts += [f"replaced by {record.replaced_by}"] * bool(record.replaced_by)
    speaker = f"{record.speaker}: " if record.speaker else ""
    return hanging_indent(label, f"{one_line(speaker + record.text, 300)}\n  {one_line(', '.join(facts), 300)}")


def record_filter(options: Options) -> RecordFilter:
    fields = ("role", "speaker", "session", "project", "key", "category", "origin")
    exact = {name: getattr(options, name) for name in fields}
    since, until = parse_moment(options.since, "--since"), parse_moment(options.until, "--until")
    return RecordFilter(kinds=tuple(options.kind or ()), since=since, until=until, **exact)
