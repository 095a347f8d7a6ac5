"""Small events and actors that the bus tests share."""

from typing import Any

from mnemobus.bus import Actor, on
from mnemobus.schemas import Command, Event, Query, Signal


class Noted(Event):
    number: int = 0
    text: str = ""


class Moved(Event):
    order_by = "account"
    account: str
    number: int


class Charge(Command[int]):
    amount: int


class Double(Query[int]):
    number: int


class Ticked(Signal):
    number: int
    padding: str = ""


class Anything(Event):
    value: Any = None


class Collector(Actor):
    def __init__(self, name="collector", start_from="now"):
        self.name, self.start_from = name, start_from
        self.seen = []

    @on
    async def collect(self, event: Noted | Moved) -> None:
        self.seen.append(event.number)


class Doubler(Actor):
    @on
    async def double(self, query: Double) -> int:
        return query.number * 2
