"""Group commit."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import anyio

T = TypeVar("T")


class GroupWriter(Generic[T]):
    """Lets handlers that run side by side share one transaction."""

    def __init__(self, write: Callable[[list[T]], Awaitable[object]]) -> None:
        self._write = write
        self._waiting: dict[object, T] = {}
        self._lock = anyio.Lock()

    async def add(self, item: T) -> None:
        """Return once the item has been written, by this call or by one beside it."""
        ticket = object()
        self._waiting[ticket] = item
        try:
            async with self._lock:
                if ticket not in self._waiting:
                    return
                group = dict(self._waiting)
                try:
                    await self._write(list(group.values()))
                except Exception:
                    # One bad item must fail alone.
                    await self._write([item])
                    return
                for written in group:
                    self._waiting.pop(written, None)
        finally:
            self._waiting.pop(ticket, None)
