"""Mixed work for a long while, to see whether memory, open files and the journal level off."""

import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable

from benchmarks.harness import Table, hardware
from benchmarks.scale import processes_of, resident_mb
from benchmarks.search import sentences
from mnemobus.actors.client import Client
from tests.support.installation import Installation, installation
from tests.support.scripted_model import ScriptedModel

CLIENTS, SAMPLES, PAUSE_SECONDS = 5, 10, 1.0
RETENTION_MINUTES = 3
"""So that the run outlasts it."""


def jobs(made: Installation, client: Client, rng: random.Random) -> dict[str, Callable[[], object]]:
    texts, queries = sentences()

    def session() -> str:
        return f"{threading.get_ident()}-{int(time.monotonic() // 120)}"

    def edit() -> None:
        (made.cwd / "docs" / f"{rng.randrange(50)}.md").write_text("\n\n".join(rng.sample(texts, 3)))
        client.add_knowledge(made.cwd / "docs")

    return {
        "turn": lambda: client.ask(rng.choice(queries), session=session()),
        "skill": lambda: client.run_skill("recall", {"query": rng.choice(queries)}),
        "write": lambda: client.remember(rng.choice(texts)),
        "search": lambda: client.recall(rng.choice(queries)),
        "document": edit,
        "explain": lambda: client.ask(rng.choice(texts), session=session()) and client.explain(),
        "command": lambda: made.json("memory", "list"),
    }


def own_mb(made: Installation) -> float:
    """What the hub and its actors have allocated: no mapped files, and no skill workers, which come and go."""
    hub, *_ = processes_of(made)
    sizes = [process.memory_info() for process in (hub, *hub.children())]
    return sum(size.rss - getattr(size, "shared", 0) for size in sizes) / 2**20


def measure(minutes: float = 20) -> Table:
    done, errors, stopping, rows = Counter[str](), list[Exception](), threading.Event(), []

    def work(number: int) -> None:
        rng = random.Random(number)
        with Client(made.home) as client:
            own = jobs(made, client, rng)
            while not stopping.wait(PAUSE_SECONDS * rng.random() * 2):
                try:
                    own[name := rng.choice(list(own))]()
                    done[name] += 1
                except Exception as error:
                    errors.append(error)

    with ScriptedModel() as model:
        settings = {f"model__{name}": value for name, value in model.settings.items()}
        with installation(bus__retention_hours=RETENTION_MINUTES / 60, **settings) as made:
            (made.cwd / "docs").mkdir()
            made.json("ask", "hello")
            threads = [threading.Thread(target=work, args=(number,)) for number in range(CLIENTS)]
            for thread in threads:
                thread.start()
            try:
                for sample in range(1, SAMPLES + 1):
                    time.sleep(minutes * 60 / SAMPLES)
                    model.requests.clear()
                    files, journal = (
                        sum(process.num_fds() for process in processes_of(made)),
                        made.json("status")["journal_bytes"],
                    )
                    rows.append(
                        (
                            f"{sample * minutes / SAMPLES:g}",
                            f"{done.total():,}",
                            len(errors),
                            f"{resident_mb(made):,.0f}",
                            f"{own_mb(made):,.0f}",
                            files,
                            f"{journal / 2**20:.1f}",
                        )
                    )
                    print(rows[-1], *errors[-1:], file=sys.stderr, flush=True)
                    if sample % 3 == 0:
                        made.json("memory", "forget", made.json("memory", "add", f"Secret {sample}")["id"], "--yes")
            finally:
                stopping.set()
                for thread in threads:
                    thread.join()
    return Table(
        ("Minute", "Jobs done", "Errors", "Resident, MB", "The actors' own, MB", "Open files", "Journal, MB"), rows
    )


if __name__ == "__main__":
    print(hardware(), measure(*map(float, sys.argv[1:])), sep="\n")
