"""Waits until an actor has handled what came before."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from mnemobus.bus.jetstream.directory import Directory, Feed
from mnemobus.bus.jetstream.inbox import Enquiry, Inbox, ask_copies
from mnemobus.bus.jetstream.journal import Journal
from mnemobus.bus.jetstream.streams import Streams
from mnemobus.bus.protocol import AwaitHandled

_FIRST_PAUSE_SECONDS, _LAST_PAUSE_SECONDS = 0.005, 0.5


async def await_handled(
    op: AwaitHandled, streams: Streams, directory: Directory, journal: Journal, local: Mapping[str, Inbox]
) -> None:
    """The server knows what it has delivered, and the copies know which of those they still hold.

    The server's own floor of acknowledgements will not do: a handler that waits here is under it.
    """
    feeds = (await directory.named(op.actor)).feeds(streams, op.topics)
    mark = await journal.read(streams.body_subject(op.before)) if op.before else None
    enquiry = Enquiry(op.topics, mark.place if mark else await streams.head(streams.bodies) + 1)
    head, pause = 0, _FIRST_PAUSE_SECONDS

    async def outstanding(feed: Feed) -> int | None:
        """Return how many are unacknowledged, or None if some have yet to be delivered."""
        nonlocal head
        info = await streams.consumer(feed.name)
        if info and info["num_pending"]:
            head = head or await streams.head(streams.events)
            if info["delivered"]["stream_seq"] < head:
                return None
        return int(info["num_ack_pending"]) if info else 0

    while True:
        began = time.monotonic()
        counts = dict(zip(feeds, await asyncio.gather(*map(outstanding, feeds)), strict=True))
        if not (feeds := [feed for feed, count in counts.items() if count != 0]):
            return
        copies = await directory.other_copies(op.actor)
        enquiry = replace(enquiry, seconds=time.monotonic() - began)
        holdings = await ask_copies(streams, copies, op.actor, enquiry)
        if op.actor in local:
            holdings.append(local[op.actor].holdings(enquiry))
        accounted = sum((Counter(holding.accounted) for holding in holdings), Counter[str]())
        if not any(holding.is_busy for holding in holdings) and all(
            count is not None and count <= accounted[feed.name] for feed, count in counts.items()
        ):
            return
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LAST_PAUSE_SECONDS)
