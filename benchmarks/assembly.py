"""The speed of a prompt over 10,000 memories and 10,000 chunks, and of a sync of 5,000 unchanged files."""

import random
import statistics
import time

import anyio

from benchmarks.harness import hardware
from benchmarks.search import sentences
from mnemobus.bus import connect
from mnemobus.schemas.thinking import BuildContext, Situation
from tests.support.installation import Installation, as_lines, installation

FILES, MEMORIES = 5000, 10_000


async def median_ms(made: Installation, queries: list[str]) -> float:
    times = []
    async with connect(made.home) as bus:
        for text in queries:
            start = time.perf_counter()
            await bus.ask(BuildContext(situation=Situation(content=text)), timeout=120)
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def main() -> None:
    (texts, queries), chance = sentences(), random.Random(1)
    # Short chunks, so that embedding them takes minutes and not a quarter of an hour.
    with installation(knowledge__other="{size = 130}") as made:
        (folder := made.cwd / "files").mkdir()
        for number in range(FILES):
            (folder / f"{number}.txt").write_text(
                "\n\n".join(" ".join(chance.sample(texts, 6))[:100] for _ in range(2))
            )
        made.json("knowledge", "add", folder)
        made.json(
            "memory",
            "import",
            "-",
            stdin=as_lines(
                {"id": str(n), "session": str(n // 25), "text": texts[n % len(texts)]} for n in range(MEMORIES)
            ),
        )
        chunks = sum(document["chunks"] for document in made.json("knowledge", "list")["documents"])
        start = time.perf_counter()
        unchanged = made.json("knowledge", "sync")["unchanged"]
        print(f"{hardware()}\nA sync of {unchanged:,} unchanged files: {time.perf_counter() - start:.2f} s")
        print(
            f"Assembly over {MEMORIES:,} memories and {chunks:,} chunks: {anyio.run(median_ms, made, queries):.0f} ms"
        )


if __name__ == "__main__":
    main()
