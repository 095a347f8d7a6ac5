"""Search speed and vector recall as memory grows: uv run -m benchmarks.search [postgres] [SIZE...]

Embedding a million texts would take an hour, so each record joins two of 9,000 real sentences and
is given the weighted mean of their real vectors. It is written through memory's own writer.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import anyio
import numpy as np

from benchmarks.harness import Table, hardware
from mnemobus.actors.lib.store.database.factory import open_store
from mnemobus.actors.lib.store.embedder_client import Embedded, EmbeddingClient
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.migrations import MIGRATIONS, TABLE
from mnemobus.bus import Bus, connect
from mnemobus.bus.config import load_configuration
from mnemobus.schemas import EmbedPassages, Record, SearchMemory
from tests.support import locomo
from tests.support.installation import DATA, Installation, installation
from tests.support.servers import storage_named

USER, QUERIES, BATCH, SESSION_LENGTH = "default", 200, 5000, 25
_SQLITE_SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"


def sentences() -> tuple[list[str], list[str]]:
    """Return the sentences that records are made of, and queries that are not among them."""
    clinc, talks = json.loads((DATA / "clinc150" / "data_full.json").read_text()), locomo.conversations()
    short = [text for text, _ in clinc["train"][::2]]
    spoken = [turn["text"][:120] for talk in talks for turn in talk.turns][:1500]
    questions = [text for talk in talks for text, _ in talk.questions]
    return short + spoken, [text for text, _ in clinc["val"][::30]] + questions[::7][: QUERIES // 2]


async def embed(bus: Bus, texts: list[str]) -> Embedded:
    replies = [
        await bus.ask(EmbedPassages(texts=tuple(texts[at : at + 500])), timeout=600) for at in range(0, len(texts), 500)
    ]
    vectors = np.frombuffer(b"".join(reply.vectors for reply in replies), "<f4")
    return Embedded(replies[0].model, vectors.reshape(len(texts), -1))


class Corpus:
    def __init__(self, texts: list[str], base: Embedded, queries: Embedded) -> None:
        self.texts, self.base, self.queries = texts, base, queries
        self.size = 0
        self.tenth_best = np.full((len(queries.vectors), 10), -1.0)
        """Each query's ten best cosines so far, worst first."""
        self._rng = np.random.default_rng(1)

    async def grow(
        self, index: HybridIndex, size: int, share: Callable[[list[Record], Any], object] | None = None
    ) -> None:
        lengths, start = np.array([len(text) for text in self.texts])[:, None], datetime(2025, 1, 1, tzinfo=UTC)
        while self.size < size:
            first, second = self._rng.integers(len(self.texts), size=(2, min(BATCH, size - self.size)))
            vectors = (self.base.vectors[first] * lengths[first] + self.base.vectors[second] * lengths[second]).astype(
                "<f4"
            )
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            records = [
                Record(
                    id=f"{n:08}",
                    kind="message",
                    text=f"{self.texts[a]}. {self.texts[b]}",
                    time=start + timedelta(seconds=30 * n),
                    origin="import",
                    role=("user", "agent")[n % 2],
                    session=f"s{n // SESSION_LENGTH}",
                )
                for n, (a, b) in enumerate(zip(first, second, strict=True), self.size)
            ]
            async with index.db.transaction() as writer:
                rows = await sql.insert(writer, USER, [sql.Entry(record=record, event="") for record in records])
                rows.sort(key=lambda row: row.n)
                await index.add(writer, USER, [row.n for row in rows])
            await index.store_vectors([row.n for row in rows], Embedded(self.base.model, vectors))
            if share:
                share(records, vectors)
            self.tenth_best = np.sort(np.hstack([self.tenth_best, self.queries.vectors @ vectors.T]))[:, -10:]
            self.size += len(records)

    async def vector_recall(self, index: HybridIndex) -> float:
        """The share of the exact ten nearest that the index finds."""
        shares = []
        for vector, best in zip(self.queries.vectors, self.tenth_best, strict=True):
            search = await IndexLookup.begin(index, USER, [], vector)
            matches = await search.score(await search.nearest(10))
            shares.append(sum(match.cosine >= best[0] - 1e-5 for match in matches.values()) / 10)
        return statistics.fmean(shares)


async def timed_searches(system: Installation, queries: list[str]) -> list[float]:
    async with connect(system.home) as bus:
        await bus.ask(SearchMemory(text="warm up"), timeout=120)
        durations = []
        for text in queries:
            began = time.perf_counter()
            await bus.ask(SearchMemory(text=text))
            durations.append(1000 * (time.perf_counter() - began))
    return sorted(durations)


async def main(sizes: list[int], storage: str) -> None:
    texts, queries = sentences()
    with installation(memory__idle_minutes=1e6, storage__url=storage) as system:
        system.json("memory", "index")
        async with connect(system.home) as bus:
            corpus = Corpus(texts, await embed(bus, texts), await embed(bus, queries))
        settings, rows = load_configuration(bus.home, environ=system.env).settings, []
        for size in sizes:
            system.json("stop")
            async with open_store("memory", MIGRATIONS, bus.home, settings, vectors=True) as db:
                index = HybridIndex(db, TABLE, EmbeddingClient(bus))
                await index.open()
                await corpus.grow(index, size)
                if storage:
                    await db.wipe()
                size_query = "SELECT pg_database_size(current_database())" if storage else _SQLITE_SIZE
                recall, [disk] = await corpus.vector_recall(index), await db.column(size_query)
            system.json("memory", "index")
            durations = await timed_searches(system, queries)
            middle, slow = statistics.median(durations), durations[int(0.95 * len(durations))]
            rows.append((f"{size:,}", f"{middle:.0f} ms", f"{slow:.0f} ms", f"{recall:.3f}", f"{disk / 1e6:,.0f} MB"))
    print(
        hardware(),
        Table(("Records", "Median", "95th percentile", "Of the exact ten nearest vectors", "Disk"), rows),
        sep="\n",
    )


if __name__ == "__main__":
    with storage_named(sys.argv) as url:
        anyio.run(main, [int(size) for size in sys.argv[1:]] or [10_000, 100_000, 1_000_000], url)
