"""`ask`, `chat` and `history`."""

from mnemobus.actors.client.startup import ensure_hub, stop_hub
from mnemobus.actors.frontends.cli.chat.single_turn import OneTurn
from mnemobus.actors.frontends.cli.chat.transcript import describe_records
from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.moments import parse_moment
from mnemobus.actors.frontends.cli.output import Result
from mnemobus.actors.frontends.cli.parser import Options
from mnemobus.actors.interactive.memory import InteractiveMemory
from mnemobus.actors.lib.text.display import notice
from mnemobus.bus import Bus

_OWNED_HUB_IDLE_SECONDS = 20.0
"""For a chat that is killed before it can stop the hub that it started."""


async def ask(invocation: Invocation) -> Result:
    return await invocation.run_on_texts("message", _ask)


async def _ask(bus: Bus, options: Options, text: str) -> Result:
    async with OneTurn(bus, options) as client:
        client.as_of = parse_moment(options.as_of, "--as-of")
        await client.find_session()
        return await client.result_of(client.send(text, options.type))


async def chat(invocation: Invocation, owns_hub: bool = False) -> Result:
    from mnemobus.actors.frontends.cli.chat.session import Chat

    home, options = invocation.home, invocation.options

    async def find_hub() -> bool:
        idle_seconds = _OWNED_HUB_IDLE_SECONDS if owns_hub else None
        may_start = not options.no_start
        return await ensure_hub(home, invocation.configuration, may_start=may_start, idle_seconds=idle_seconds)

    if isinstance(options.resume, str):
        options.session = options.resume
    if owns_hub and not home.is_locked("hub"):
        notice("Starting…")
    started = await find_hub()
    async with invocation.bus() as bus, Chat(bus, options.session, find_hub) as client:
        if options.resume and not options.session:
            latest = await client.memory.latest_session(bus.project) or await client.memory.latest_session()
            client.session = latest or client.session
        client.mode, client.approves_all, client.instructions = options.mode, options.yes, options.instructions
        await client.run()
        if home.is_locked("broker") or invocation.settings.bus.url:
            await client.end_session()
        # Another terminal may have attached. The hub then stops by itself, once that one has gone.
        is_alone = home.is_locked("broker") and (await bus.admin.report()).clients <= 2
    if owns_hub and started and is_alone:
        await stop_hub(home)
    return Result()


async def history(invocation: Invocation) -> Result:
    options = invocation.options
    async with InteractiveMemory.open(invocation.home, options.user, invocation.settings) as memory:
        session = options.session or await memory.latest_session(invocation.project) or await memory.latest_session()
        if session is None:
            return Result({"session": None, "records": []}, note="There is no history yet.")
        records = await memory.latest(session, options.n)
        if await memory.unanswered(records[-1:]) and not options.no_start:
            async with invocation.bus() as bus, OneTurn(bus, options, session) as client:
                await client.catch_up()
            records = await memory.latest(session, options.n)
    note = f"session {session}" if records else f"The session {session!r} has no records."
    return Result({"session": session, "records": records}, describe_records(records), note=note)
