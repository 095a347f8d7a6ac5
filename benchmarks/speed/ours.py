"""mnemobus: a sender, the broker and an `Actor`, each in its own process."""

import asyncio
from multiprocessing.synchronize import Semaphore

from benchmarks.speed.common import BURST, IN_FLIGHT, PAYLOAD, counter, other_process, per_second, round_trip_ms, wait
from mnemobus.bus import Actor, connect, on, run_actors
from mnemobus.schemas import Command, Event, Query, Signal
from tests.support.installation import BARE, installation


class Blinked(Signal):
    text: str


class Logged(Event):
    text: str


class Echo(Query[str]):
    text: str


class EchoDurably(Command[str]):
    text: str


class Receiver(Actor):
    def __init__(self, progress: Semaphore) -> None:
        self._progress, self._count = progress, counter(progress)

    async def setup(self) -> None:
        self._progress.release()

    @on
    async def take(self, event: Blinked | Logged) -> None:
        self._count()

    @on
    async def echo(self, request: Echo | EchoDurably) -> str:
        return request.text


def _receive(progress: Semaphore, home: str) -> None:
    run_actors(Receiver(progress), home=home)


async def measure() -> dict[str, float]:
    with installation(actors__skip=BARE) as system:
        system.json("bus", "dead")
        with other_process(_receive, str(system.home)) as progress:
            async with connect(system.home) as bus:

                async def send(event_type: type[Blinked | Logged], count: int) -> None:
                    for _ in range(count):
                        await bus.publish(event_type(PAYLOAD))

                async def burst(event_type: type[Blinked | Logged], senders: int) -> None:
                    await asyncio.gather(*(send(event_type, BURST // senders) for _ in range(senders)))
                    await asyncio.to_thread(wait, progress)

                return {
                    "transient/s": await per_second(lambda: burst(Blinked, 1)),
                    "transient ms": await round_trip_ms(lambda: bus.ask(Echo(PAYLOAD))),
                    "durable/s": await per_second(lambda: burst(Logged, IN_FLIGHT)),
                    "durable ms": await round_trip_ms(lambda: bus.ask(EchoDurably(PAYLOAD))),
                }
