"""autogen-core's runtime. It has no transport of its own, so all of it runs in this one process."""

from dataclasses import dataclass

from autogen_core import (
    AgentId,
    DefaultTopicId,
    MessageContext,
    RoutedAgent,
    SingleThreadedAgentRuntime,
    default_subscription,
    message_handler,
)

from benchmarks.speed.common import BURST, PAYLOAD, per_second, round_trip_ms


@dataclass
class Note:
    text: str


@default_subscription
class Receiver(RoutedAgent):
    @message_handler
    async def take(self, message: Note, ctx: MessageContext) -> Note:
        return message


async def measure() -> dict[str, float]:
    runtime = SingleThreadedAgentRuntime()
    await Receiver.register(runtime, "receiver", lambda: Receiver("Takes notes."))

    async def burst() -> None:
        runtime.start()
        for _ in range(BURST):
            await runtime.publish_message(Note(PAYLOAD), DefaultTopicId())
        await runtime.stop_when_idle()

    rate = await per_second(burst, bursts=1)
    runtime.start()
    latency = await round_trip_ms(lambda: runtime.send_message(Note(PAYLOAD), AgentId("receiver", "default")))
    await runtime.stop()
    return {"transient/s": rate, "transient ms": latency}
