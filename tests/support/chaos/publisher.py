"""Publishes numbered deposits to its own accounts until it is killed, noting each acknowledgement."""

import itertools
import sys

import anyio

from mnemobus.bus import Bus, connect
from tests.support.chaos.events import Deposited, witness

ACCOUNTS, BURST, PAUSE_SECONDS = 8, 5, 0.08


async def deposit(bus: Bus, account: str, number: int) -> None:
    await bus.publish(Deposited(account, number))
    witness("acknowledged", account, number)


async def main(life: str) -> None:
    async with connect(patience=None) as bus:
        for first in itertools.count(0, BURST):
            async with anyio.create_task_group() as tasks:
                for number, account in itertools.product(range(first, first + BURST), range(ACCOUNTS)):
                    tasks.start_soon(deposit, bus, f"{life}-{account}", number)
            await anyio.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    anyio.run(main, sys.argv[1])
