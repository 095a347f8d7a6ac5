"""The graph at a million nodes, through a running hub and the web server."""

import json
import random
import statistics
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

import anyio
import httpx2
from msgspec.structs import replace

from benchmarks.harness import Table, hardware, seconds_for
from mnemobus.actors.graph import sql
from mnemobus.actors.graph.migrations import MIGRATIONS
from mnemobus.actors.graph.patterns.miner import mine
from mnemobus.actors.graph.run_import import events_of
from mnemobus.actors.lib.store.database.factory import open_store
from mnemobus.bus.config import load_configuration
from mnemobus.bus.home import Home
from mnemobus.schemas.base import RawEvent
from mnemobus.schemas.graph import Run
from tests.support.installation import ROOT, Installation, installation
from tests.support.servers import storage_named

TOOLS = [f"tool_{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
ERRORS = ["order {} not found", "timed out after {} s", "cannot read /srv/{}.csv", "only {} seats are left"]


def chain_of(rng: random.Random) -> list[str]:
    return rng.choices(TOOLS, [1 / rank for rank in range(1, len(TOOLS) + 1)], k=rng.randint(2, 10))


def recorded(nodes: int) -> Iterator[RawEvent]:
    """Turns of about 15 nodes over six months, 20 to a session. One call in ten fails."""
    rng, began, count = random.Random(1), datetime.now(UTC) - timedelta(days=180), 0
    for number in range(nodes):
        messages: list[dict[str, object]] = [{"role": "user", "content": f"Request {number}"}]
        for tool in chain_of(rng):
            call = {"id": "c", "function": {"name": tool, "arguments": json.dumps({"id": rng.randrange(999)})}}
            result = f"Error: {rng.choice(ERRORS).format(number)}" if rng.random() < 0.1 else "row " * 50
            messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": result}]
        run = Run(id=f"run:{number}", session=f"s{number // 20}", messages=tuple(messages), success=rng.random() < 0.8)
        events = events_of(run, "default", began + timedelta(days=180 * count / nodes))
        yield from (replace(event, envelope=replace(event.envelope, source="agent")) for event in events)
        if (count := count + len(events)) >= nodes:
            return


async def fill(made: Installation, nodes: int) -> None:
    home, events = Home(made.home), recorded(nodes)
    async with open_store("graph", MIGRATIONS, home, load_configuration(home, environ=made.env).settings) as db:
        while batch := list(islice(events, 5000)):
            await sql.add(db, batch)
            # A server's autovacuum would have had months to do this.
            if db.is_shared and (db.version == 20 or len(batch) < 5000):
                await db.wipe()


def timed(work: Callable[[], object], times: int) -> tuple[str, str]:
    taken = [1000 * seconds_for(work) for _ in range(times)]
    return f"{statistics.median(taken):,.0f} ms", f"{max(taken):,.0f} ms"


def through_the_web(made: Installation, nodes: int) -> list[tuple[str, ...]]:
    rng = random.Random(2)
    with made.start("web", "--port", 0, "--json") as server:
        assert server.stdout is not None
        printed = json.loads(server.stdout.readline())
        http = httpx2.Client(
            base_url=printed["url"], headers={"Authorization": f"Bearer {printed['token']}"}, timeout=120
        )

        def get(path: str, **values: str) -> list[dict[str, str]]:
            return (
                list(found)
                if isinstance(found := http.get(f"/api/{path}", params=values).raise_for_status().json(), list)
                else []
            )

        def first_page() -> None:
            for path in (
                "/",
                *(
                    f"/static/{path.name}"
                    for path in (ROOT / "actors/frontends/web/static").iterdir()
                    if path.suffix != ".html"
                ),
            ):
                http.get(path).raise_for_status()
            get("explain", turn=get("turns", session=get("sessions")[0]["session"])[0]["id"])

        try:
            return [
                (
                    "Explain a random turn",
                    *timed(lambda: get("explain", turn=str(rng.randrange(nodes // 20))), 200),
                    "50 ms",
                ),
                ("Failures", *timed(lambda: get("failures"), 20), "200 ms"),
                ("The requests of the viewer's first page", *timed(first_page, 20), "500 ms"),
                ("The monitor, over a year", *timed(lambda: get("stats", days="365"), 20), ""),
                ("Patterns, in the latest 20,000 runs", *timed(lambda: get("patterns"), 3), ""),
            ]
        finally:
            # Not SIGINT, which a run in the background inherits as ignored.
            server.terminate()


def mining() -> Iterator[tuple[str, ...]]:
    rng = random.Random(3)
    usual = [chain_of(rng) for _ in range(10_000)]
    for label, runs in (
        ("Mining 10,000 runs, one of which repeats a tool 200 times", [*usual[1:], [TOOLS[0]] * 200]),
        ("Mining 10,000 runs of 30 calls among five tools", [rng.choices(TOOLS[:5], k=30) for _ in usual]),
    ):
        times = timed(lambda: mine(runs[2000:], runs[:2000], 3, 1000), 3)  # noqa: B023
        tracemalloc.start()
        found, _ = mine(runs[2000:], runs[:2000], 3, 1000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield f"{label}: {len(found):,} patterns in {peak / 2**20:.0f} MB", *times, "5 s"


def measure(storage: str, nodes: int = 1_000_000) -> Table:
    with installation(storage__url=storage) as made:
        anyio.run(fill, made, nodes)
        return Table(
            ("Work", "Median", "Slowest", "Aim"), [*through_the_web(made, nodes), *(() if storage else mining())]
        )


if __name__ == "__main__":
    with storage_named(sys.argv) as url:
        print(hardware(), measure(url, *map(int, sys.argv[1:])), sep="\n")
