"""Every built-in actor on a real bus, in the test's own process."""

from contextlib import asynccontextmanager
from functools import cache
from pkgutil import resolve_name

from mnemobus.actors import BUILT_IN
from mnemobus.actors.embedder.actor import Embedder
from mnemobus.actors.interactive import InteractiveLayer
from mnemobus.bus.testing import temporary_bus
from mnemobus.schemas import Grant, RunSkill
from tests.support.settings import quick_settings


class SharedEmbedder(Embedder):
    """The real models, loaded once for the whole run."""

    name = "embedder"
    load = staticmethod(cache(Embedder.load))
    load_reader = staticmethod(cache(Embedder.load_reader))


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


class Approver(Client):
    """Answers each approval with the next of `answers`, and then leaves them waiting."""

    def __init__(self, bus, *answers, session=None, mode=None):
        super().__init__(bus, session)
        self.answers, self.asked, self.progress, self.mode = list(answers), [], [], mode

    async def decide(self, approval):
        self.asked.append(approval)
        return self.answers.pop(0) if self.answers else None

    async def show_progress(self, progress):
        self.progress.append(progress.text)


async def do(bus, *requests, approve=True, mode=None):
    """Send requests to the skills in one session, and return the last reply."""
    async with Approver(bus, *[approve] * 9, mode=mode) as client:
        for request in requests:
            await client.send(request, skills_only=True)
    return client.shown[-1]


async def run(bus, skill, root, mode="auto", **arguments):
    return await bus.ask(
        RunSkill(skill=skill, arguments=arguments, grant=Grant(root=str(root), mode=mode), working_directory=str(root))
    )
