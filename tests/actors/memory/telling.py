"""Puts records into memory, and finds them."""

from datetime import UTC, datetime, timedelta

from mnemobus.actors import BUILT_IN
from mnemobus.schemas import ImportMessages, PastMessage, RecordFilter, SearchMemory

OTHERS = [name for name in BUILT_IN if name not in ("memory", "embedder")]
"""The actors that a search does not need."""
NOW = datetime.now(UTC)


async def tell(bus, *messages, **fields):
    """Import messages, message a text or a (text, fields) pair."""
    pairs = [(message, {}) if isinstance(message, str) else message for message in messages]
    past = [PastMessage(id=f"{text}{sorted(own.items())}", text=text, **{**fields, **own}) for text, own in pairs]
    await bus.ask(ImportMessages(past_messages=tuple(past)))


async def found(bus, text, k=10, **where):
    return [hit.text for hit in (await bus.ask(SearchMemory(text=text, k=k, where=RecordFilter(**where)))).hits]


def ago(days):
    return {"time": NOW - timedelta(days)}
