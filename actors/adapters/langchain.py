"""A retriever and a key-value store for LangChain, and a store for LangGraph."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from mnemobus.actors.adapters.common import JsonStore, RetrievedText, Source, await_, path_of, retrieve, wait
from mnemobus.actors.client import AsyncClient, Client
from mnemobus.actors.client.async_client import MOST_HITS
from mnemobus.bus import InputError
from mnemobus.bus.errors import missing_extra
from mnemobus.schemas.memory import Record

try:
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.stores import BaseStore as KeyValueStore
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
    )
except ImportError as error:
    raise ImportError(missing_extra("langchain", error)) from error

__all__ = ["MnemobusKeyValueStore", "MnemobusRetriever", "MnemobusStore"]

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


class MnemobusRetriever(BaseRetriever):
    """Searches memory, knowledge or both."""

    client: Client
    k: int = 4
    source: Source = "both"

    def _get_relevant_documents(self, query: str, *, k: int | None = None, **_: Any) -> list[Document]:
        return _documents(wait(self.client, lambda inner: retrieve(inner, query, k or self.k, self.source)))

    async def _aget_relevant_documents(self, query: str, *, k: int | None = None, **_: Any) -> list[Document]:
        return _documents(await await_(self.client, lambda inner: retrieve(inner, query, k or self.k, self.source)))


def _documents(found: Iterable[RetrievedText]) -> list[Document]:
    return [Document(hit.text, id=hit.id, metadata={**hit.metadata, "score": hit.score}) for hit in found]


class MnemobusKeyValueStore(KeyValueStore[str, Any]):
    """Holds any values that JSON can."""

    def __init__(self, client: Client, namespace: str = "default") -> None:
        self._client = client
        self._namespace = namespace

    def mget(self, keys: Sequence[str]) -> list[Any]:
        records = [wait(self._client, lambda inner: _keys(inner).get((self._namespace, key))) for key in keys]  # noqa: B023
        return [record and msgspec.json.decode(record.text) for record in records]

    def mset(self, key_value_pairs: Sequence[tuple[str, Any]]) -> None:
        for key, value in key_value_pairs:
            wait(self._client, lambda inner: _keys(inner).put((self._namespace, key), value))  # noqa: B023

    def mdelete(self, keys: Sequence[str]) -> None:
        wait(self._client, lambda inner: _keys(inner).delete([(self._namespace, key) for key in keys]))

    def yield_keys(self, *, prefix: str | None = None) -> Iterator[str]:
        records = wait(self._client, lambda inner: _keys(inner).under((self._namespace,)))
        yield from (key for record in reversed(records) if (key := path_of(record)[-1]).startswith(prefix or ""))


def _keys(client: AsyncClient) -> JsonStore:
    return JsonStore(client, "langchain")


class MnemobusStore(BaseStore):
    """LangGraph's long-term store. A value is searched as a whole, whatever `index` says."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        listed = list(ops)
        return wait(self._client, lambda inner: _batch(JsonStore(inner, "langgraph"), listed))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        listed = list(ops)
        return await await_(self._client, lambda inner: _batch(JsonStore(inner, "langgraph"), listed))


async def _batch(store: JsonStore, ops: Sequence[Op]) -> list[Result]:
    """As in LangGraph's own stores, the reads of a batch do not see its writes."""
    results: list[Result] = []
    for op in ops:
        if isinstance(op, GetOp):
            record = await store.get((*op.namespace, op.key))
            results.append(Item(**await _fields(store, record)) if record else None)
        elif isinstance(op, SearchOp):
            results.append(await _search(store, op))
        else:
            results.append(await _namespaces(store, op) if isinstance(op, ListNamespacesOp) else None)
    writes = {(*op.namespace, op.key): op.value for op in ops if isinstance(op, PutOp)}
    for path, value in writes.items():
        if value is not None:
            await store.put(path, value)
    await store.delete([path for path, value in writes.items() if value is None])
    return results


async def _fields(store: JsonStore, record: Record) -> dict[str, Any]:
    *namespace, key = path_of(record)
    times = {"created_at": await store.created(record), "updated_at": record.time}
    return {"namespace": tuple(namespace), "key": key, "value": msgspec.json.decode(record.text), **times}


async def _search(store: JsonStore, op: SearchOp) -> list[SearchItem]:
    records = await store.under(op.namespace_prefix, op.query, MOST_HITS if op.filter else max(1, op.offset + op.limit))
    matching = [record for record in records if _passes(msgspec.json.decode(record.text), op.filter or {})]
    page = matching[op.offset :][: op.limit]
    return [SearchItem(**await _fields(store, record), score=getattr(record, "score", None)) for record in page]


def _passes(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, Mapping):
        return bool(value == wanted)
    if not any(name.startswith("$") for name in wanted):
        return isinstance(value, dict) and all(_passes(value.get(name), expected) for name, expected in wanted.items())
    if unknown := wanted.keys() - _OPERATORS.keys():
        raise InputError(f"The filter has {unknown.pop()!r}. Use one of {', '.join(_OPERATORS)}.")
    try:
        return all(_OPERATORS[name](value, operand) for name, operand in wanted.items())
    except TypeError:
        return False


async def _namespaces(store: JsonStore, op: ListNamespacesOp) -> list[tuple[str, ...]]:
    def meets(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
        step = 1 if condition.match_type == "prefix" else -1
        pairs = zip(condition.path[::step], namespace[::step], strict=False)
        return len(namespace) >= len(condition.path) and all(wanted in ("*", part) for wanted, part in pairs)

    paths = {path_of(record)[:-1] for record in await store.under(())}
    conditions = op.match_conditions or ()
    chosen = {path[: op.max_depth] for path in paths if all(meets(path, condition) for condition in conditions)}
    return sorted(chosen)[op.offset :][: op.limit]
