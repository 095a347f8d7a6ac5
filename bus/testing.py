"""Runs actors on a real bus in a test: a broker, its journal and its sockets, in a temporary home."""

import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager

from mnemobus.bus.actor import Actor
from mnemobus.bus.broker.server import run_broker
from mnemobus.bus.client import Bus, connect
from mnemobus.bus.home import Home
from mnemobus.schemas.settings import Settings

__all__ = ["temporary_bus"]


@asynccontextmanager
async def temporary_bus(
    *actors: Actor, home: str | os.PathLike[str] | None = None, settings: Settings | None = None
) -> AsyncIterator[Bus]:
    """Start a broker and these actors, and yield a `Bus` connected to them.

    The settings are the defaults, never the user's own. Give a `home` to keep the journal between
    two blocks. `await bus.caught_up(name)` waits until an actor has handled what was published.
    """
    settings = settings or Settings()
    with ExitStack() as stack:
        place = Home(home or stack.enter_context(tempfile.TemporaryDirectory(prefix="mnemobus-")))
        if not settings.bus.is_nats:
            stack.enter_context(broker_thread(place, settings))
        async with connect(place, source="test", settings=settings) as bus, bus.running(*actors):
            yield bus


@contextmanager
def broker_thread(home: Home, settings: Settings) -> Iterator[None]:
    home.prepare()
    started: Future[Callable[[], None]] = Future()

    def pass_on_failure(finished: "Future[None]") -> None:
        if not started.done():
            started.set_exception(finished.exception())

    with ThreadPoolExecutor(1, "broker") as thread:
        broker = thread.submit(run_broker, home, settings.bus, started.set_result)
        broker.add_done_callback(pass_on_failure)
        stop = started.result()
        try:
            yield
        finally:
            stop()
        broker.result()
