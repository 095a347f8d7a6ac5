"""The usual size beside ten times that, and searching while a bulk import runs."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import anyio
import psutil

from benchmarks.harness import Table, hardware, seconds_for
from benchmarks.search import sentences
from benchmarks.steps import Quiet
from mnemobus.actors.adapters.common import wait
from mnemobus.actors.client import Client
from mnemobus.bus import connect
from mnemobus.schemas import PlanSkills
from tests.support.installation import Installation, as_lines, installation, wait_for

Figures = dict[str, float]


def resident_mb(made: Installation) -> float:
    return sum(process.memory_info().rss for process in processes_of(made)) / 2**20


def processes_of(made: Installation) -> list[psutil.Process]:
    hub = psutil.Process(made.json("status")["hub"]["pid"])
    return [hub, *hub.children(recursive=True)]


def median_ms(work: Callable[[str], object], texts: Sequence[str]) -> float:
    return 1000 * statistics.median(seconds_for(partial(work, text)) for text in texts)


def files(count: int) -> Figures:
    texts, queries = sentences()
    with installation() as made:
        for number in range(count):
            path = made.cwd / "docs" / str(number // 100) / f"{number}.md"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{texts[number % len(texts)]} ({number})")
        with Client(made.home) as client:
            return {
                "adding, s": seconds_for(lambda: client.add_knowledge(made.cwd / "docs")),
                "syncing unchanged, s": seconds_for(lambda: client.add_knowledge(made.cwd / "docs")),
                "a search, ms": median_ms(client.search_knowledge, queries[:50]),
                "resident, MB": resident_mb(made),
            }


def skills(count: int) -> Figures:
    texts, queries = sentences()
    entry = '[[skill]]\nname = "s{}"\ndescription = {}\nexamples = {}\ncommand = ["true"]\neffects = "none"\n'
    with installation(skills__builtin="false") as made:
        (made.cwd / "many.toml").write_text(
            "".join(
                entry.format(n, json.dumps(texts[7 * n]), json.dumps(texts[7 * n + 1 : 7 * n + 4]))
                for n in range(count)
            )
        )
        made.env["MNEMOBUS_SKILLS__PATHS"] = str(made.cwd / "many.toml")
        first = seconds_for(lambda: made.run("skill", "chain", "hello"))
        with Client(made.home) as client:
            routing = median_ms(
                lambda text: wait(client, lambda inner: inner.bus.ask(PlanSkills(text=text))), queries[:50]
            )
            return {
                "from a cold start to the first plan, s": first,
                "a plan, ms": routing,
                "resident, MB": resident_mb(made),
            }


def clients(count: int) -> Figures:
    texts, _ = sentences()
    times: list[float] = []

    async def talk(made: Installation, number: int) -> None:
        async with connect(made.home) as bus, Quiet(bus) as client:
            for turn in range(200 // count):
                began = time.perf_counter()
                await client.send(f"Client {number} keeps {turn} notes about {texts[50 * number + turn].split()[-1]}.")
                times.append(1000 * (time.perf_counter() - began))

    async def all_talk(made: Installation) -> None:
        async with anyio.create_task_group() as tasks:
            for number in range(count):
                tasks.start_soon(talk, made, number)

    with installation() as made:
        made.json("ask", "I am here.")
        seconds = seconds_for(lambda: anyio.run(all_talk, made))
        return {
            "200 turns in all, s": seconds,
            "a turn, ms": statistics.median(times),
            "resident, MB": resident_mb(made),
        }


def sizes() -> Iterator[tuple[str, ...]]:
    for work, usual in ((files, 1000), (skills, 100), (clients, 5)):
        small, large = work(usual), work(10 * usual)
        for name in small:
            yield (
                f"{usual:,} {work.__name__}: {name}",
                f"{small[name]:,.1f}",
                f"{large[name]:,.1f}",
                f"{large[name] / small[name]:.1f}",
            )


def interference() -> Table:
    texts, queries = sentences()
    with installation() as made:
        made.json("memory", "import", "-", stdin=as_lines(texts[:1500]))
        (made.cwd / "bulk.jsonl").write_text(as_lines(texts[1500:]))
        with Client(made.home) as client:
            quiet = median_ms(client.recall, queries[:100])
            with made.start("memory", "import", "bulk.jsonl") as importing:
                wait_for(lambda: made.json("memory", "index")["entries"] > 1800)
                busy = median_ms(client.recall, queries[100:])
                assert importing.poll() is None
                importing.terminate()
    return Table(
        ("Median search, quiet", "During a bulk import", "Ratio"),
        [(f"{quiet:.0f} ms", f"{busy:.0f} ms", f"{busy / quiet:.1f}")],
    )


if __name__ == "__main__":
    print(hardware())
    for part in sys.argv[1:] or ("sizes", "interference"):
        print(
            interference()
            if part == "interference"
            else Table(("Usual size", "There", "At ten times", "Ratio"), list(sizes())),
            end="\n\n",
        )
