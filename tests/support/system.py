"""Every built-in actor on a real bus, in the test's own process."""

from contextlib import asynccontextmanager
from functools import cache
from pkgutil import resolve_name

from mnemobus.actors import BUILT_IN
from mnemobus.actors.embedder.actor import Embedder
from mnemobus.actors.interactive import InteractiveLayer
from mnemobus.bus.testing import temporary_bus
from tests.support.settings import quick_settings


class SharedEmbedder(Embedder):
    """The real model, loaded once for the whole run."""

    name = "embedder"
    load = staticmethod(cache(Embedder.load))


def built_in(name):
    return SharedEmbedder() if name == "embedder" else resolve_name(BUILT_IN[name])()


@asynccontextmanager
async def running_system(home, without=(), **sections):
    actors = [built_in(name) for name in reversed(BUILT_IN) if name not in without]
    async with temporary_bus(*actors, home=home, settings=quick_settings(**sections)) as bus:
        yield bus


class Client(InteractiveLayer):
    def __init__(self, bus, session=None):
        super().__init__(bus, session)
        self.shown, self.chunks = [], []

    async def show(self, reply):
        self.shown.append(reply)

    async def show_chunk(self, chunk):
        self.chunks.append(chunk.text)


async def say(bus, *messages, session=None):
    """Send messages in one session, and return the last reply."""
    async with Client(bus, session) as client:
        for message in messages:
            await client.send(message)
    return client.shown[-1]
