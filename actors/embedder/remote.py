"""Embeddings from an OpenAI-compatible endpoint."""

import os
from collections.abc import Sequence

import numpy as np
import openai

from mnemobus.actors.lib.language.secrets import MASK, mask_secrets
from mnemobus.bus import ConfigError, UnavailableError
from mnemobus.schemas.embedding import Embeddings
from mnemobus.schemas.settings import EmbeddingSettings

_BATCH_TEXTS = 64
_LONGEST_TEXT = 4000


class RemoteEncoder:
    def __init__(self, settings: EmbeddingSettings) -> None:
        if not (settings.remote_url and settings.remote_model):
            raise ConfigError(
                f"embedding.remote is {settings.remote!r}. Set embedding.remote_url and remote_model too."
            )
        self._key = os.environ.get(settings.remote_key_env, "") if settings.remote_key_env else "no-key-needed"
        if not self._key:
            raise ConfigError(f"embedding.remote_key_env names {settings.remote_key_env}, which is not set. Set it.")
        self._settings = settings
        self._client = openai.AsyncOpenAI(base_url=settings.remote_url, api_key=self._key, timeout=60, max_retries=1)

    async def close(self) -> None:
        await self._client.close()

    async def embed(self, texts: Sequence[str]) -> Embeddings:
        model, rows = self._settings.remote_model, []
        try:
            for start in range(0, len(texts), _BATCH_TEXTS):
                batch = texts[start : start + _BATCH_TEXTS]
                masked = [mask_secrets(text)[:_LONGEST_TEXT].strip() or "-" for text in batch]
                reply = await self._client.embeddings.create(model=model, input=masked, encoding_format="float")
                rows += [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
            vectors = np.array(rows, dtype="<f4").reshape(len(rows), -1)
            if len(rows) != len(texts) or not np.isfinite(vectors).all():
                raise ValueError(f"{len(rows)} usable vectors for {len(texts)} texts")
        except (openai.OpenAIError, ValueError, TypeError, AttributeError) as error:
            problem = mask_secrets(str(error)[:300].replace(self._key, MASK))
            raise UnavailableError(
                f"{self._settings.remote_url} gave no embeddings ({problem}). Check that server."
            ) from error
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        dimensions = vectors.shape[1]
        return Embeddings(model=f"remote:{model}/{dimensions}", dimensions=dimensions, vectors=vectors.tobytes())
