"""NATS JetStream through nats-py: file storage, ids for de-duplication, and every event acknowledged."""

import asyncio
import itertools
import json
import os
import shutil
import subprocess
import tempfile
from multiprocessing.synchronize import Semaphore
from pathlib import Path

import nats
from nats.aio.msg import Msg

from benchmarks.speed.common import BURST, IN_FLIGHT, PAYLOAD, counter, other_process, per_second, round_trip_ms, wait
from tests.support.installation import wait_for

_BODY = PAYLOAD.encode()


def _receive(progress: Semaphore, url: str) -> None:
    async def serve() -> None:
        stream = (await nats.connect(url)).jetstream()
        await stream.add_stream(name="bench", subjects=["event", "ask", "reply"])
        count = counter(progress)

        async def take(message: Msg) -> None:
            count()

        async def echo(message: Msg) -> None:
            await stream.publish("reply", message.data)

        # A subscription with a callback acknowledges each message when the callback returns.
        await stream.subscribe("event", durable="take", cb=take)
        await stream.subscribe("ask", durable="echo", cb=echo)
        progress.release()
        await asyncio.Event().wait()

    asyncio.run(serve())


async def measure() -> dict[str, float]:
    server = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
    if server is None:
        raise SystemExit("This benchmark needs nats-server. On Debian: apt-get install nats-server")
    with tempfile.TemporaryDirectory() as folder:
        options = ["-js", "-a", "127.0.0.1", "-p", "-1", "-sd", folder, "--ports_file_dir", folder]
        with subprocess.Popen([server, *options], stderr=subprocess.DEVNULL) as process:
            try:
                ports = wait_for(lambda: "".join(path.read_text() for path in Path(folder).glob("*.ports")))
                url = json.loads(ports)["nats"][0]
                with other_process(_receive, url) as progress:
                    return await _send(url, progress)
            finally:
                process.terminate()


async def _send(url: str, progress: Semaphore) -> dict[str, float]:
    connection = await nats.connect(url)
    stream, ids = connection.jetstream(), itertools.count()
    replies = await stream.subscribe("reply", durable="asker")

    async def send(subject: str, count: int) -> None:
        for _ in range(count):
            await stream.publish(subject, _BODY, headers={"Nats-Msg-Id": str(next(ids))})

    async def burst() -> None:
        await asyncio.gather(*(send("event", BURST // IN_FLIGHT) for _ in range(IN_FLIGHT)))
        await asyncio.to_thread(wait, progress)

    async def trip() -> None:
        await send("ask", 1)
        await (await replies.next_msg(timeout=10)).ack()

    figures = {"durable/s": await per_second(burst), "durable ms": await round_trip_ms(trip)}
    await connection.close()
    return figures
