"""What the adapters share: retrieval, a context message, and memory as a store of JSON values."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest
from typing import Any, Literal, TypeVar
from urllib.parse import unquote

import msgspec

from mnemobus.actors.client import AsyncClient, Client
from mnemobus.actors.client.async_client import MOST_HITS
from mnemobus.actors.interactive.layer import check_text
from mnemobus.bus import InputError
from mnemobus.schemas.memory import AddMemory, ListRecords, Record, RecordFilter, ShowRecord

R = TypeVar("R")
Work = Callable[[AsyncClient], Coroutine[Any, Any, R]]
Source = Literal["both", "memory", "knowledge"]

_PAGE = 200


def wait(client: Client, work: Work[R]) -> R:
    return client._submit(work).result()


async def await_(client: Client, work: Work[R]) -> R:
    return await asyncio.wrap_future(client._submit(work))


@dataclass(frozen=True)
class RetrievedText:
    id: str
    text: str
    score: float
    metadata: dict[str, Any]


async def retrieve(client: AsyncClient, query: str, k: int, source: Source) -> list[RetrievedText]:
    """The two searches' scores cannot be compared, so they take turns."""
    hits = await client.recall(query, k=k, where=RecordFilter(current=True)) if source != "knowledge" else ()
    passages = await client.search_knowledge(query, k=k) if source != "memory" else ()
    from_memory = [
        RetrievedText(hit.id, hit.text, hit.score, {"source": "memory", "kind": hit.kind, "time": hit.time.isoformat()})
        for hit in hits
    ]
    from_knowledge = [
        RetrievedText(hit.id, hit.text, hit.score, {"source": hit.source, "place": hit.place}) for hit in passages
    ]
    return [hit for pair in zip_longest(from_memory, from_knowledge) for hit in pair if hit is not None][:k]


async def all_records(client: AsyncClient, where: RecordFilter) -> list[Record]:
    records: list[Record] = []
    while True:
        page = await client.bus.ask(ListRecords(where=where, limit=_PAGE, before=records[-1].id if records else None))
        records += page
        if len(page) < _PAGE:
            return records


class JsonStore:
    """JSON values under paths. Each is a fact whose key is its path, so it is searched and forgotten like any other."""

    def __init__(self, client: AsyncClient, name: str) -> None:
        self._client = client
        self._name = name

    async def put(self, path: Sequence[str], value: Any) -> None:
        try:
            text = msgspec.json.encode(value).decode()
        except (TypeError, UnicodeError) as error:
            raise InputError(f"The value cannot be written as JSON: {error}. Store plain values.") from error
        check_text(text, "value")
        await self._client.bus.ask(AddMemory(text=text, kind="fact", key=self._key(path), verbatim=True))

    async def get(self, path: Sequence[str]) -> Record | None:
        where = RecordFilter(key=self._key(path), current=True)
        return next(iter(await self._client.bus.ask(ListRecords(where=where, limit=1))), None)

    async def created(self, record: Record) -> datetime:
        return (await self._client.bus.ask(ShowRecord(id=record.id))).history[0].since

    async def delete(self, paths: Sequence[Sequence[str]]) -> None:
        """Earlier values go too."""
        filters = (RecordFilter(key=self._key(path)) for path in paths)
        if ids := [record.id for where in filters for record in await all_records(self._client, where)]:
            await self._client.forget(*ids)

    async def under(self, prefix: Sequence[str], query: str | None = None, k: int = MOST_HITS) -> Sequence[Record]:
        """Latest first, or with a query best first."""
        where = RecordFilter(key_prefix=self._key((*prefix, "")), current=True)
        if query:
            return await self._client.recall(query, k=min(k, MOST_HITS), where=where)
        return await all_records(self._client, where)

    def _key(self, path: Sequence[str]) -> str:
        return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in (self._name, *path))


def path_of(record: Record) -> tuple[str, ...]:
    return tuple(map(unquote, (record.key or "").split("/")[1:]))
