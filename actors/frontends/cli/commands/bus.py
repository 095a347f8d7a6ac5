"""Watching and operating the bus."""

from collections.abc import Iterable, Sequence
from typing import Any

import anyio
import msgspec

from mnemobus.actors.frontends.cli.input_files import json_lines, parse_json
from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import Result, failed, print_json, table
from mnemobus.actors.lib.text.display import inert, local_time, notice, one_line
from mnemobus.bus import Bus, InputError, MnemobusError, UnavailableError
from mnemobus.bus.codec import declaration, stand_in
from mnemobus.bus.errors import did_you_mean
from mnemobus.bus.keys import make_keys
from mnemobus.bus.protocol import BATCH_EVENTS, matches
from mnemobus.schemas.base import REPLY_TOPIC, message_types
from mnemobus.schemas.operations import TopicReport


async def _known_topics(bus: Bus) -> dict[str, TopicReport]:
    """Return what the broker has been told of, and the built-in topics that nobody has declared."""
    reports = {report.topic: report for report in await bus.admin.topics()}
    for topic, message_type in message_types().items():
        if topic not in reports or reports[topic].schema is None:
            subscribers = reports[topic].subscribers if topic in reports else ()
            reports[topic] = msgspec.structs.replace(declaration(message_type), subscribers=subscribers)
    return dict(sorted(reports.items()))


def _unmatched(patterns: Iterable[str], known: Iterable[str]) -> list[str]:
    names = [*known, REPLY_TOPIC]
    missing = [pattern for pattern in patterns if not any(matches(name, (pattern,)) for name in names)]
    return [f"No topic matches {pattern!r}.{did_you_mean(pattern, names)}" for pattern in missing]


async def topics(invocation: Invocation) -> Result:
    wanted = tuple(invocation.options.topics)
    async with invocation.bus() as bus:
        known = await _known_topics(bus)
    if problems := _unmatched(wanted, known):
        raise InputError(f"{problems[0]} `mnemobus bus topics` lists them.")
    reports = [report for report in known.values() if matches(report.topic, wanted or ("*",))]
    rows = ((report.topic, report.kind, ", ".join(report.subscribers) or None) for report in reports)
    text = table(("TOPIC", "KIND", "SUBSCRIBERS"), rows)
    for report in reports if wanted else ():
        for title, schema in ((report.topic, report.schema), ("its reply", report.reply_schema)):
            text += f"\n\n{title}:\n{msgspec.json.format(msgspec.json.encode(schema)).decode()}" if schema else ""
    return Result({"topics": reports}, text, note="" if wanted else "Name a topic, or add --json, to see JSON Schemas.")


async def tail(invocation: Invocation) -> Result:
    options, count = invocation.options, 0
    async with invocation.bus() as bus, bus.listen(*options.topics) as events:
        for problem in _unmatched(options.topics, await _known_topics(bus)):
            notice(f"warning: {problem}")
        notice("Listening. Ctrl-C stops.")
        async for event in events:
            if options.json:
                print_json(event)
            else:
                envelope, body = event.envelope, one_line(msgspec.json.encode(event.body).decode(), 400)
                moment = f"{envelope.time.astimezone():%H:%M:%S.%f}"[:-3] if envelope.time else ""
                line = f"{moment} {event.topic} {one_line(envelope.id)} {one_line(envelope.source)} {body}"
                print(inert(line), flush=True)
            count += 1
            if count == options.n:
                return Result()
    raise UnavailableError("The hub has stopped. Start one with `mnemobus serve`.")


async def publish(invocation: Invocation) -> Result:
    options = invocation.options
    if (options.body is None) == (options.batch is None):
        raise InputError("Give the event's body as JSON, such as '{}', or a file of them with --batch.")
    lines = json_lines(options.batch) if options.batch else iter([("The body", parse_json(options.body, "The body"))])
    async with invocation.bus() as bus:
        known = await _known_topics(bus)
        if options.topic not in known and not options.new and (hint := did_you_mean(options.topic, known, cutoff=0.9)):
            raise InputError(f"No topic is named {options.topic!r}.{hint} If it is a new one, add --new.")
        report = known.get(options.topic) or TopicReport(topic=options.topic, kind="event")
        if options.batch is None:
            return (await _publish_all(bus, report, list(lines), options.session))[0]
        options.json, status = True, 0
        # From a pipe, each line is answered before the next is waited for.
        size = 1 if options.batch == "-" else BATCH_EVENTS
        while chunk := [line for _, line in zip(range(size), lines, strict=False)]:
            for result in await _publish_all(bus, report, chunk, options.session):
                status = result.emit(True) or status
    return Result(status=status)


async def _publish_all(
    bus: Bus, report: TopicReport, lines: Sequence[tuple[str, Any]], session: str | None
) -> list[Result]:
    results = [Result()] * len(lines)

    async def send(number: int, place: str, body: Any) -> None:
        try:
            if isinstance(body, InputError):
                raise body
            event_id = await bus.publish(stand_in(report, body, place), session=session)
            results[number] = Result({"id": event_id}, event_id)
        except MnemobusError as error:
            results[number] = failed(error)

    # Tasks start in order and queue their event before they first wait, so the order holds.
    async with anyio.create_task_group() as tasks:
        for number, (place, body) in enumerate(lines):
            tasks.start_soon(send, number, place, body)
    return results


async def dead(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        letters = await bus.admin.dead_letters()
    data = [{"id": letter.event_id, **msgspec.structs.asdict(letter)} for letter in letters]
    rows = [
        (letter.event_id, letter.topic, letter.actor, local_time(letter.time), one_line(letter.error, 200))
        for letter in letters
    ]
    text = table(("ID", "TOPIC", "ACTOR", "TIME", "ERROR"), rows) if rows else "No dead letters."
    return Result({"dead": data}, text)


async def retry(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        actors = await bus.admin.retry(invocation.options.id)
    return Result({"id": invocation.options.id, "actors": actors}, f"Queued again for {', '.join(actors)}.")


async def discard(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        actors = await bus.admin.discard(invocation.options.id)
    return Result({"id": invocation.options.id, "actors": actors}, "Discarded.")


async def drop(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        await bus.admin.drop(invocation.options.name)
    return Result({"dropped": invocation.options.name}, f"Dropped {invocation.options.name}.")


async def keygen(invocation: Invocation) -> Result:
    invocation.home.prepare()
    secret, server = make_keys(invocation.home, invocation.options.name)
    listen = invocation.settings.bus.listen or "tcp://0.0.0.0:7450"
    text = (
        f"Copy these two files to {invocation.options.name}:\n  {secret}\n  {server}\n\n"
        f'In its config.toml:\n  [bus]\n  url = "tcp://THIS-HOST:{listen.rpartition(":")[2]}"\n'
        f'  client_key = "{secret.name}"\n  server_key = "{server.name}"\n\n'
        f'In {invocation.home.config}:\n  [bus]\n  listen = "{listen}"'
    )
    return Result({"client_key": str(secret), "server_key": str(server)}, text)
