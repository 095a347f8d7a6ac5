"""The embedder's handlers."""

from collections.abc import Sequence

import anyio
import numpy as np

from mnemobus.actors.embedder.encoder import Encoder, Vectors
from mnemobus.actors.embedder.files import locate
from mnemobus.bus import Actor, on
from mnemobus.schemas.embedding import Embeddings, EmbedPassages, EmbedQueries
from mnemobus.schemas.settings import EmbeddingSettings

_SLICE_CHARACTERS = 4000


class Embedder(Actor):
    """Queries have a thread of their own, and long requests take turns with short ones."""

    async def setup(self) -> None:
        self._query_thread = anyio.CapacityLimiter(1)
        self._passage_thread = anyio.CapacityLimiter(1)
        self._encoder = await anyio.to_thread.run_sync(self.load, self.bus.settings.embedding)

    @staticmethod
    def load(settings: EmbeddingSettings) -> Encoder:
        return Encoder(locate(settings.model, settings.revision), settings.threads)

    @on
    async def embed_queries(self, query: EmbedQueries) -> Embeddings:
        return await self._embed(query.texts, self._query_thread)

    @on
    async def embed_passages(self, query: EmbedPassages) -> Embeddings:
        return await self._embed(query.texts, self._passage_thread)

    async def _embed(self, texts: Sequence[str], thread: anyio.CapacityLimiter) -> Embeddings:
        vectors: Vectors = np.empty((len(texts), self._encoder.dimensions), dtype="<f4")
        for numbers in _slices(texts):
            chosen = [texts[number] for number in numbers]
            vectors[numbers] = await anyio.to_thread.run_sync(self._encoder.embed, chosen, limiter=thread)
        return Embeddings(model=self._encoder.identity, dimensions=vectors.shape[1], vectors=vectors.tobytes())


def _slices(texts: Sequence[str]) -> list[list[int]]:
    """Group texts of like length into pieces of work that each take a fraction of a second."""
    slices: list[list[int]] = []
    size = _SLICE_CHARACTERS
    for number in sorted(range(len(texts)), key=lambda number: len(texts[number])):
        if size >= _SLICE_CHARACTERS:
            slices.append([])
            size = 0
        slices[-1].append(number)
        size += len(texts[number].encode()) + 8
    return slices
