"""Turns on a three-node JetStream cluster and PostgreSQL, and a run of them under faults."""

import json
import os
import signal
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import anyio

from mnemobus.actors.adapters.common import all_records
from mnemobus.actors.client import AsyncClient
from mnemobus.bus import Bus, connect
from mnemobus.bus.config import load_configuration
from mnemobus.bus.home import Home
from mnemobus.schemas import AddMemory, AgentReply, RecordFilter, UserMessage
from tests.support.installation import Installation, installation
from tests.support.scripted_model import ScriptedModel
from tests.support.servers import Nats, Postgres, nats_servers, postgres_server

_SKILL = """[[skill]]
name = "note"
description = "Note a number in the ledger."
command = ["sh", "-c", 'echo "$0" >> ledger', "{number}"]
effects = "write"
only_adds = true
parameters = { number = { type = "integer" } }
"""
_PATIENCE_SECONDS = 150


def respond(request: dict[str, Any]) -> object:
    last = request["messages"][-1]
    return "Noted." if last["role"] == "tool" else [("note", json.dumps({"number": int(last["content"].split()[-1])}))]


@contextmanager
def deployment(
    copies: int, nats: Nats | None, postgres: Postgres | None, with_embedder: bool = True
) -> Iterator[Installation]:
    groups = ("core", "skills", *["embedder"] * with_embedder)
    settings = {
        "bus__url": nats.url if nats else "",
        "bus__partitions": 4,
        "storage__url": postgres.url if postgres else "",
        "actors__copies": "{" + ", ".join(f"{group} = {copies}" for group in groups) + "}",
        "actors__skip": "[]" if with_embedder else '["embedder"]',
        "skills__builtin": "false",
        "memory__use_model": "false",
        "hub__start_timeout_seconds": 180,
    }
    with (
        ScriptedModel() as model,
        installation(**settings, **{f"model__{name}": value for name, value in model.settings.items()}) as made,
    ):
        model.respond = respond
        (made.cwd / "note.toml").write_text(_SKILL)
        made.env["MNEMOBUS_SKILLS__PATHS"] = str(made.cwd / "note.toml")
        with made.serve() as hub:
            try:
                yield made
            finally:
                hub.terminate()


def driving(made: Installation, work: Callable[[Bus], Awaitable[None]]) -> None:
    async def run() -> None:
        settings = load_configuration(Home(made.home), environ=made.env).settings
        async with connect(made.home, settings=settings, project=str(made.cwd), patience=None) as bus:
            await work(bus)

    anyio.run(run)


async def take_turn(bus: Bus, number: int) -> AgentReply:
    turn = await bus.publish(
        UserMessage(content=f"note the number {number}", working_directory=bus.project), session=f"s{number}"
    )
    return (await bus.end_of_turn(turn, AgentReply))[0]


@dataclass
class Outcome:
    lost_turns: int = 0
    effects: int = 0
    repeated_effects: int = 0
    writes: int = 0
    lost_writes: int = 0
    seconds: float = 0.0
    open_at_faults: list[int] = field(default_factory=list)


def run_with_faults(turns: int = 200, victim: str = "core", with_embedder: bool = True) -> Outcome:
    """The stream's leader and one worker are killed together, and later PostgreSQL. A file witnesses the effects."""
    outcome, replies, written = Outcome(), dict[int, AgentReply](), list[str]()

    def ledger() -> list[str]:
        return (made.cwd / "ledger").read_text().split() if (made.cwd / "ledger").exists() else []

    async def turn(bus: Bus, number: int) -> None:
        replies[number] = await take_turn(bus, number)

    async def write(bus: Bus) -> None:
        while len(replies) < turns:
            written.append(
                await bus.ask(AddMemory(text=f"Parcel {len(written)} is blue.", key=f"p{len(written)}"), user="writer")
            )

    async def strike() -> None:
        while len(ledger()) < turns // 5:
            await anyio.sleep(0.01)
        nats.kill(nats.leader_of("mnemobus_events"))
        hub = Home(made.home).read_hub_report()
        os.kill(next(process.pid for process in hub.processes if process.name == victim), signal.SIGKILL)  # type: ignore[union-attr,arg-type]
        outcome.open_at_faults.append(turns - len(replies))
        while len(replies) < turns // 2:
            await anyio.sleep(0.01)
        outcome.open_at_faults.append(turns - len(replies))
        await anyio.to_thread.run_sync(postgres.crash)
        await anyio.to_thread.run_sync(postgres.start)

    async def work(bus: Bus) -> None:
        began = time.monotonic()
        with anyio.move_on_after(_PATIENCE_SECONDS):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(strike)
                tasks.start_soon(write, bus)
                for number in range(turns):
                    tasks.start_soon(turn, bus, number)
        outcome.seconds = time.monotonic() - began
        held = await all_records(AsyncClient.over(bus.acting_as("writer")), RecordFilter())
        outcome.writes, outcome.lost_writes = len(written), len(set(written) - {record.id for record in held})

    with (
        nats_servers(3) as nats,
        postgres_server("max_connections=200") as postgres,
        deployment(2, nats, postgres, with_embedder) as made,
    ):
        driving(made, work)
        effects = Counter(ledger())
    # A step that was cut short may have had no effect, if its turn says so.
    honest = [
        number
        for number, reply in replies.items()
        if reply.status == "answered" and (effects[str(number)] or reply.runs[0].status == "unknown")
    ]
    outcome.lost_turns, outcome.effects, outcome.repeated_effects = (
        turns - len(honest),
        len(effects),
        effects.total() - len(effects),
    )
    return outcome
