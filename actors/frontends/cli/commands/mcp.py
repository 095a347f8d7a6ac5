"""`mcp`."""

import anyio
from anyio.abc import TaskStatus

from mnemobus.actors.client import AsyncClient
from mnemobus.actors.frontends.cli.invocation import Invocation
from mnemobus.actors.frontends.cli.output import Result
from mnemobus.actors.frontends.mcp.server import server_for
from mnemobus.bus import Bus
from mnemobus.bus.client import unwrapped


async def serve(invocation: Invocation) -> Result:
    """The handshake does not wait for the hub, whose first start downloads a model."""
    connections: list[Bus] = []
    hub_lock = anyio.Lock()

    async def stay_connected(task_status: TaskStatus[Bus]) -> None:
        async with invocation.bus() as bus:
            task_status.started(bus)
            await anyio.sleep_forever()

    async def client() -> AsyncClient:
        async with hub_lock:
            await invocation.find_hub()
            if not connections:
                connections.append(await tasks.start(stay_connected))
        return AsyncClient.over(connections[0].acting_as(invocation.options.user, "mcp"))

    with unwrapped():
        async with anyio.create_task_group() as tasks:
            await server_for(client).run_stdio_async()
            tasks.cancel_scope.cancel()
    return Result()
