"""The vectors of a classifier's examples, each embedded once."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from platformdirs import user_cache_path

from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.lib.store.database.migrations import TEXT, PerEngine
from mnemobus.actors.lib.store.embedder_client import Embedded, EmbeddingClient
from mnemobus.actors.lib.text.overlap import Array
from mnemobus.bus.files import replacing
from mnemobus.bus.ids import derived_id

TABLE = PerEngine(
    "CREATE TABLE example_vectors (model TEXT NOT NULL, digest TEXT NOT NULL, vector BLOB NOT NULL, PRIMARY KEY "
    "(model, digest))",
    f"""CREATE TABLE example_vectors (model {TEXT} NOT NULL, digest {TEXT} NOT NULL,
            vector BYTEA NOT NULL, PRIMARY KEY (model, digest))""",
)
CLEAR = "DELETE FROM example_vectors"
"""For when an example is forgotten. The rest are embedded again."""

_BATCH = 256


class ExampleVectors:
    def __init__(self, db: Database, embedder: EmbeddingClient) -> None:
        self._db = db
        self._embedder = embedder

    async def of(self, examples: Sequence[tuple[str, bool]], like: Embedded) -> Array | None:
        """Take texts, each with whether it ships with mnemobus. Return vectors like `like`, or None on failure."""
        shipped = sorted({text for text, is_shipped in examples if is_shipped})
        own = sorted({text for text, _ in examples}.difference(shipped))
        first, second = await self._shared(shipped, like), await self._stored(own, like)
        if first is None or second is None:
            return None
        rows = {text: row for row, text in enumerate([*shipped, *own])}
        return np.concatenate([first, second]).astype(np.float32)[[rows[text] for text, _ in examples]]

    async def _shared(self, texts: list[str], like: Embedded) -> Array | None:
        """What ships with mnemobus is the same for every home, so it is kept beside the models."""
        path = user_cache_path("mnemobus") / "examples" / derived_id(like.model, *texts)
        with suppress(OSError, ValueError):
            return _as_array(path.read_bytes(), len(texts), like)
        found = await self._embed(texts, like)
        if found is None:
            return None
        data = b"".join(found)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path, 0o666) as file:
                file.write(data)
        return _as_array(data, len(texts), like)

    async def _stored(self, texts: list[str], like: Embedded) -> Array | None:
        digests = list(map(derived_id, texts))
        query = f"SELECT digest, vector FROM example_vectors WHERE model = ? AND digest {self._db.in_list}"
        rows = await self._db.run(query, like.model, digests)
        known = {digest: bytes(vector) for digest, vector in rows}
        missing = {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known}
        found = await self._embed(list(missing.values()), like)
        if found is None:
            return None
        if new := dict(zip(missing, found, strict=True)):
            async with self._db.transaction() as writer:
                await writer.run_many(
                    "INSERT INTO example_vectors VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                    [(like.model, *item) for item in new.items()],
                )
        return _as_array(b"".join(new.get(digest) or known[digest] for digest in digests), len(texts), like)

    async def _embed(self, texts: list[str], like: Embedded) -> list[bytes] | None:
        found: list[bytes] = []
        for start in range(0, len(texts), _BATCH):
            batch = await self._embedder.layers(texts[start : start + _BATCH], urgent=False)
            if batch is None or batch.model != like.model:
                return None
            found += [vector.astype("<f2").tobytes() for vector in batch.vectors]
        return found


def _as_array(data: bytes, count: int, like: Embedded) -> Array:
    return np.frombuffer(data, "<f2").reshape(count, *like.vectors.shape[1:]).astype(np.float32)
