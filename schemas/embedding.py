"""Text to vectors."""

from msgspec import Struct

from mnemobus.schemas.base import Query


class Embeddings(Struct, frozen=True, kw_only=True):
    model: str
    """Vectors can be compared only when this is equal."""
    dimensions: int
    vectors: bytes
    """Unit vectors of little-endian float32, one after another, in the order of the texts."""


class EmbedQueries(Query[Embeddings], frozen=True, kw_only=True):
    """For a few texts that someone is waiting on. It never queues behind `embed_passages`."""

    texts: tuple[str, ...]


class EmbedPassages(Query[Embeddings], frozen=True, kw_only=True):
    """For texts to be stored."""

    texts: tuple[str, ...]


class Rerank(Query[tuple[float, ...]], frozen=True, kw_only=True):
    """Asks how well each passage answers a query, as log odds, in the order given. English only."""

    query: str
    passages: tuple[str, ...]


class EmbedLayers(Query[Embeddings], frozen=True, kw_only=True):
    """For classifying. Each text gets a unit vector from each of several of the model's layers, the usual one last.

    The lower layers keep wording that the last has learnt to ignore. A model that shows none gives one vector.
    """

    texts: tuple[str, ...]
    urgent: bool = False
    """Someone is waiting, as for `embed_queries`."""
