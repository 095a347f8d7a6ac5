"""Durable events that wait in the home, a file for each batch, until a broker has journaled them."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from mnemobus.bus.client import Bus
from mnemobus.bus.files import remove_stale, replacing
from mnemobus.bus.home import Home
from mnemobus.bus.ids import new_id
from mnemobus.bus.protocol import Packet, encode

_SECONDS_TO_WRITE = 10


def add_to_spool(home: Home, packets: Sequence[Packet]) -> None:
    home.spool.mkdir(mode=0o700, exist_ok=True)
    with replacing(home.spool / f"{time.time_ns()}-{new_id()}.json") as file:
        file.write(encode(packets))


def spooled(home: Home) -> list[Path]:
    """Oldest first."""
    return sorted(home.spool.glob("[0-9]*.json"))


async def drain_spool(bus: Bus) -> None:
    """Several processes may do this at once, since the journal ignores an id that it has."""
    # A hook that was killed as it wrote leaves one of these, which forgetting would not reach.
    remove_stale(bus.home.spool.glob(".*"), _SECONDS_TO_WRITE)
    for path in spooled(bus.home):
        try:
            packets = msgspec.json.decode(path.read_bytes(), type=list[Packet])
        except FileNotFoundError:
            continue
        except msgspec.DecodeError:
            # Cut short by a power failure. Left in place, it would hold text that forgetting cannot reach.
            packets = []
        await asyncio.gather(*map(bus._outbox.journal, packets))
        path.unlink(missing_ok=True)
