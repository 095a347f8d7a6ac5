import json

from tests.support.events import Ticked
from tests.support.waiting import until


async def hear(bus, subscriber):
    """Return once a plain SUB socket's subscriptions have reached the broker, with nothing left to read."""

    async def heard():
        await bus.publish(Ticked(0))
        return await subscriber.poll(10)

    subscriber.subscribe("ticked.")
    await until(heard)
    await bus.publish(Ticked(1))
    while json.loads((await subscriber.recv_multipart())[2])["number"] != 1:
        pass
