"""Tells what type a request is, from the shipped examples and the user's own."""

from collections import OrderedDict
from collections.abc import Mapping

import anyio
import numpy as np

from mnemobus.actors.context.request_types import EXAMPLES
from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.lib.store.embedder_client import Embedded, EmbeddingClient
from mnemobus.actors.lib.store.example_vectors import ExampleVectors
from mnemobus.actors.lib.text.regression import Regression
from mnemobus.schemas.settings import RequestType

_TYPES: tuple[RequestType, ...] = (*EXAMPLES, "default")
_SHARPNESS = 6.0
_CONFIDENCE_THRESHOLD = 0.4
_HEAD, _TAIL = 400, 200
_CACHED_MODELS = 8


def _gist(text: str) -> str:
    """What is asked is said first or last. Between the two is usually pasted material."""
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} {text[-_TAIL:]}"


class Classifier:
    def __init__(self, db: Database, embedder: EmbeddingClient) -> None:
        self._embedder = embedder
        self._vectors = ExampleVectors(db, embedder)
        self._fitted: OrderedDict[object, tuple[Regression, bool]] = OrderedDict()
        self._fitting = anyio.Lock(fast_acquire=True)

    def clear(self) -> None:
        self._fitted.clear()

    async def classify(self, text: str, lessons: Mapping[str, RequestType]) -> tuple[RequestType, float]:
        """Return the type and the confidence in it, from 0 to 1."""
        if text in lessons:
            return lessons[text], 1.0
        embedded = await self._embedder.layers([_gist(text)], urgent=True)
        key = (embedded and embedded.model, *lessons.items())
        async with self._fitting:
            regression, has_vectors = self._fitted[key] = (
                self._fitted.pop(key) if key in self._fitted else await self._fit(lessons, embedded)
            )
            if len(self._fitted) > _CACHED_MODELS:
                self._fitted.popitem(last=False)
        vector = embedded.vectors[0] if embedded and has_vectors else None
        odds = np.exp(_SHARPNESS * regression.predict(regression.wording(_gist(text)), vector))
        confidence = round(float(odds.max() / odds.sum()), 3)
        return _TYPES[int(odds.argmax())] if confidence >= _CONFIDENCE_THRESHOLD else "default", confidence

    async def _fit(self, lessons: Mapping[str, RequestType], like: Embedded | None) -> tuple[Regression, bool]:
        labelled = {text: kind for kind, texts in EXAMPLES.items() for text in texts}
        shipped = set(labelled)
        labelled |= {_gist(text): kind for text, kind in lessons.items()}
        vectors = await self._vectors.of([(text, text in shipped) for text in labelled], like) if like else None
        labels = [_TYPES.index(kind) for kind in labelled.values()]
        regression = await anyio.to_thread.run_sync(Regression, list(labelled), vectors, labels, len(_TYPES))
        return regression, vectors is not None
