"""Turns on a three-node JetStream cluster and PostgreSQL: under faults, and with one and two copies of each worker."""

import sys
import time
from collections.abc import Iterator

import anyio

from benchmarks.harness import Table, hardware
from mnemobus.bus import Bus
from tests.support.cluster import deployment, driving, run_with_faults, take_turn
from tests.support.installation import Installation
from tests.support.servers import nats_servers, postgres_server


def faults() -> Table:
    rows = []
    for victim in ("core", "skills"):
        outcome = run_with_faults(victim=victim)
        open_then = " and ".join(map(str, outcome.open_at_faults))
        rows.append(
            (
                victim,
                open_then,
                outcome.lost_turns,
                f"{outcome.repeated_effects} of {outcome.effects}",
                f"{outcome.lost_writes} of {outcome.writes}",
                f"{outcome.seconds:.0f} s",
            )
        )
    return Table(
        (
            "Worker killed",
            "Turns open at the two faults",
            "Turns lost",
            "Effects repeated",
            "Writes lost",
            "All done in",
        ),
        rows,
    )


def turns_a_second(made: Installation, turns: int = 100, clients: int = 20) -> str:
    rates = []

    async def work(bus: Bus) -> None:
        async def client(numbers: Iterator[int]) -> None:
            for number in numbers:
                assert (await take_turn(bus, number)).status == "answered"

        for count in (clients, turns):
            began, numbers = time.monotonic(), iter(range(count))
            async with anyio.create_task_group() as tasks:
                for _ in range(clients):
                    tasks.start_soon(client, numbers)
            rates.append(count / (time.monotonic() - began))

    driving(made, work)
    return f"{rates[-1]:.1f}"


def throughput() -> Table:
    with deployment(1, None, None) as made:
        rows = [("ZeroMQ and SQLite", 1, turns_a_second(made))]
    for copies in (1, 2):
        with (
            nats_servers() as nats,
            postgres_server("max_connections=200") as postgres,
            deployment(copies, nats, postgres) as made,
        ):
            rows.append(("One NATS server and PostgreSQL", copies, turns_a_second(made)))
    return Table(("Engines", "Copies of each worker", "Turns a second"), rows)


if __name__ == "__main__":
    print(hardware())
    for part in sys.argv[1:] or ("faults", "throughput"):
        print({"faults": faults, "throughput": throughput}[part](), flush=True)
