"""Importing and searching, beside mem0 and LangGraph's SQLite store on the same texts and the same model."""

import logging
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import anyio
import numpy as np

from benchmarks.harness import Table, hardware, seconds_for
from benchmarks.search import Corpus, sentences
from mnemobus.actors.client import Client
from mnemobus.actors.embedder.actor import Embedder
from mnemobus.actors.lib.store.database.sqlite import open_sqlite
from mnemobus.actors.lib.store.embedder_client import Embedded
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.memory.migrations import MIGRATIONS, TABLE
from mnemobus.schemas.settings import EmbeddingSettings
from tests.support import locomo
from tests.support.installation import Installation, as_lines, installation

QUESTIONS, ROUND_MESSAGES = 150, 2000
Messages = Sequence[dict[str, Any]]
Questions = Sequence[tuple[str, set[str]]]


def dataset(size: int) -> tuple[list[dict[str, Any]], Questions]:
    """LoCoMo's five conversations in one memory, filled up with requests from CLINC150."""
    messages, questions = [], []
    for number, talk in enumerate(locomo.conversations()):
        messages += [
            {**turn, "id": f"{number}{turn['id']}", "session": f"{number}{turn['session']}"} for turn in talk.turns
        ]
        questions += [(text, {f"{number}{turn}" for turn in wanted}) for text, wanted in talk.questions]
    filler = [{"id": f"f{n}", "session": f"f{n // 25}", "text": text} for n, text in enumerate(sentences()[0])]
    return (messages + filler)[:size], questions[:: len(questions) // QUESTIONS][:QUESTIONS]


def spoken(message: dict[str, Any]) -> str:
    """The peers have no field for a speaker."""
    return f"{message['speaker']}: {message['text']}" if "speaker" in message else str(message["text"])


class SameModel:
    """Our encoder, in the peers' process. Texts in `known` have a vector already."""

    def __init__(self) -> None:
        self.encoder, self.known = Embedder.load(EmbeddingSettings()), dict[str, Any]()

    def __call__(self, texts: Sequence[str]) -> list[list[float]]:
        return (
            [self.known[text].tolist() for text in texts]
            if texts[0] in self.known
            else self.encoder.embed(texts).tolist()
        )

    def embed(self, text: str, *_: object) -> list[float]:
        return self([text])[0]


class Mem0:
    name = "mem0"

    def __init__(self, model: SameModel, folder: str, stack: ExitStack) -> None:
        os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder}
        from mem0 import Memory

        # Its constructor makes clients for OpenAI, which are never called.
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        store = {
            "provider": "qdrant",
            "config": {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": 384},
        }
        self._memory = Memory.from_config(
            {"vector_store": store, "llm": unused, "embedder": unused, "history_db_path": f"{folder}/history.db"}
        )
        self._memory.embedding_model = self._model = model
        stack.callback(self._memory.vector_store.client.close)

    def add(self, messages: Messages) -> None:
        for message in messages:
            self._memory.add(spoken(message), user_id="u", metadata={"own": message["id"]}, infer=False)

    def fill(self, messages: Messages) -> None:
        """Straight into the copy of its vectors that it searches. Qdrant would commit each row to disk on its own."""
        store = self._memory.vector_store
        collection = store.client._client.collections[store.collection_name]
        storage, collection.storage = collection.storage, None
        payloads = [{"data": message["text"], "user_id": "u", "own": message["id"]} for message in messages]
        store.insert(
            self._model([message["text"] for message in messages]),
            payloads,
            [int(message["id"]) for message in messages],
        )
        collection.storage = storage

    def search(self, text: str) -> list[str]:
        return [
            hit["metadata"]["own"] for hit in self._memory.search(text, filters={"user_id": "u"}, top_k=10)["results"]
        ]


class LangGraph:
    name = "LangGraph"

    def __init__(self, model: SameModel, folder: str, stack: ExitStack) -> None:
        from langgraph.store.sqlite import SqliteStore

        from mnemobus.bus.sqlite import driver

        # This driver can load sqlite-vec, which many builds of Python's own cannot.
        connection = driver.connect(f"{folder}/store.db", check_same_thread=False, isolation_level=None)
        stack.callback(connection.close)
        self._store = SqliteStore(connection, index={"dims": 384, "embed": model})
        self._store.setup()

    def add(self, messages: Messages) -> None:
        from langgraph.store.base import PutOp

        for start in range(0, len(messages), 256):
            # Named on each write: with only the index's `fields`, it embedded the whole JSON.
            batch = messages[start : start + 256]
            self._store.batch([PutOp(("u",), message["id"], {"text": spoken(message)}, ["text"]) for message in batch])

    fill = add

    def search(self, text: str) -> list[str]:
        return [hit.key for hit in self._store.search(("u",), query=text, limit=10)]


def searched(search: Callable[[str], list[str]], questions: Questions) -> tuple[float, float, float]:
    """Return the median and the 99th percentile in milliseconds, and the evidence recall."""
    times, shares = [], []
    search("warm up")
    for text, wanted in questions:
        began = time.perf_counter()
        found = search(text)
        times.append(1000 * (time.perf_counter() - began))
        shares.append(len(wanted.intersection(found)) / len(wanted))
    return statistics.median(times), float(np.percentile(times, 99)), statistics.fmean(shares)


def search_rows(size: int, made: Installation, peers: Sequence[Any], questions: Questions) -> Iterator[tuple[str, ...]]:
    with Client(made.home) as client:
        ours = searched(lambda text: [hit.id for hit in client.recall(text)], questions)
    sides = [ours, *(searched(peer.search, questions) for peer in peers)]
    for place, (label, form) in enumerate(
        (("median", "{:,.0f} ms"), ("99th percentile", "{:,.0f} ms"), ("recall@10", "{:.2f}"))
    ):
        own, *others = [side[place] for side in sides]
        is_ahead = own > max(others) if "recall" in label else own < min(others)
        yield (
            f"Search {size:,} records: {label}",
            *(form.format(side[place]) for side in sides),
            "ahead" if is_ahead else "**behind**",
        )


async def grow(made: Installation, model: SameModel, peers: Sequence[Any], more: int) -> None:
    """Each added record joins two requests, and has the weighted mean of their vectors, as in `search`."""
    texts = sentences()[0][:7500]
    base = Embedded(model.encoder.identity, model.encoder.embed(texts))

    def share(records: Sequence[Any], vectors: Any) -> None:
        model.known = {record.text: vector for record, vector in zip(records, vectors, strict=True)}
        for peer in peers:
            peer.fill([{"id": record.id, "text": record.text} for record in records])
        model.known = {}

    made.json("stop")
    async with open_sqlite(made.home / "data" / "memory.db", MIGRATIONS, sync=False, vectors=True) as db:
        await (index := HybridIndex(db, TABLE, None)).open()  # type: ignore[arg-type]
        await Corpus(texts, base, Embedded(base.model, base.vectors[:1])).grow(index, more, share)


def import_seconds(messages: Messages, made: Installation, model: SameModel, peers: Sequence[Any]) -> list[float]:
    """Time the embedding alone, us, and each peer. They take turns, as the machine's speed drifts within minutes."""
    sides: list[Callable[[Messages], object]] = [
        lambda some: model.encoder.embed([message["text"] for message in some]),
        lambda some: made.json("memory", "import", "-", stdin=as_lines(some)),
        *(peer.add for peer in peers),
    ]
    totals = [0.0] * len(sides)
    for start in range(0, len(messages), ROUND_MESSAGES):
        for place, side in enumerate(sides):
            totals[place] += seconds_for(partial(side, messages[start : start + ROUND_MESSAGES]))
            assert made.json("memory", "index")["pending"] == 0
    return totals


def measure(size: int = 10_000, larger: int = 100_000) -> Table:
    logging.disable(logging.WARNING)
    (messages, questions), model = dataset(size), SameModel()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        made = stack.enter_context(installation(memory__idle_minutes=1e6))
        made.json("ask", "hello", "--user", "warm")
        peers = [peer(model, folder, stack) for peer in (Mem0, LangGraph)]
        alone, ours, *theirs = import_seconds(messages, made, model, peers)
        verdict = f"{theirs[0] / ours:.1f}× mem0's rate; {ours / alone:.2f}× the {alone:.0f} s of embedding alone"
        rows = [
            (
                f"Import {size:,} messages",
                *(f"{seconds:.0f} s" for seconds in (ours, *theirs)),
                verdict + "; **behind** LangGraph" * (ours > theirs[1]),
            )
        ]
        rows += search_rows(size, made, peers, questions)
        if larger > size:
            anyio.run(grow, made, model, peers, larger - size)
            rows += search_rows(larger, made, peers, questions[::3] + questions[1::3])
    return Table(("Work", "mnemobus", *(peer.name for peer in peers), "We are"), rows)


if __name__ == "__main__":
    print(hardware(), measure(*map(int, sys.argv[1:])), sep="\n")
