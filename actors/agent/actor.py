"""The agent's handlers."""

import math

import anyio
from msgspec.structs import replace

from mnemobus.actors.agent.tools import TOOLS, run_tool
from mnemobus.bus import Actor, InputError, MnemobusError, StorageError, logs, on
from mnemobus.bus.errors import describe
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.conversation import MAX_MESSAGE_BYTES, AgentReply, CancelTurn, UserMessage
from mnemobus.schemas.operations import DeadLetter
from mnemobus.schemas.tasks import AddTask
from mnemobus.schemas.thinking import Situation, Step, Think, Thought

_TITLE_CHARACTERS = 300


class Agent(Actor):
    """A turn is a plain loop: after a crash it runs again, and finished steps return from the journal."""

    start_from = "oldest"
    concurrency = 128

    @on(timeout=math.inf)
    async def take_turn(self, message: UserMessage) -> None:
        async with self.bus.until_end_of(self.envelope.turn):
            try:
                # A turn that was cancelled while it waited stops here, having sent nothing.
                await anyio.lowlevel.checkpoint()
                reply = await self._answer(message)
            except StorageError:
                raise
            except Exception as error:
                logs.error("turn failed", error)
                reply = self._failure(error if isinstance(error, MnemobusError) else MnemobusError(describe(error)))
            logs.info("turn finished", status=reply.status)
            await self.publish(reply)

    @on
    async def cancel(self, event: CancelTurn) -> None:
        # The first reply wins. Whoever is working on the turn sees it end, and stops.
        if self.envelope.turn:
            await self.publish(AgentReply(content="Cancelled.", agent=self._name, status="cancelled"))

    @on
    async def close_abandoned_turn(self, letter: DeadLetter) -> None:
        if (letter.actor, letter.event_id) == (self.name, self.envelope.turn):
            error = MnemobusError(f"The agent could not take this message: {letter.error}")
            await self.publish(self._failure(error))

    def _failure(self, error: MnemobusError) -> AgentReply:
        return AgentReply(content=str(error), agent=self._name, status="failed", error=error.as_failure())

    @property
    def _name(self) -> str:
        return self.bus.settings.agent.name

    async def _answer(self, message: UserMessage) -> AgentReply:
        if not message.content.strip() or len(message.content.encode()) > MAX_MESSAGE_BYTES:
            raise InputError(f"A message must have some text, and at most {MAX_MESSAGE_BYTES:,} bytes of it.")
        seconds = self.bus.settings.agent.turn_timeout_seconds
        with anyio.move_on_after(seconds):
            thought = await self._reason(message)
            return AgentReply(
                content=thought.content,
                agent=self._name,
                status=thought.status,
                format=thought.format,
                citations=thought.citations,
                notice=thought.notice,
                sources=thought.sources,
            )
        raise MnemobusError(f"The turn took over {seconds:g} s (agent.turn_timeout_seconds). See `mnemobus status`.")

    async def _reason(self, message: UserMessage) -> Thought:
        situation = Situation(
            content=message.content,
            message_type=message.message_type,
            context=message.context,
            conversation_history=message.conversation_history,
            time_zone=message.time_zone,
            tools=TOOLS,
        )
        limit, step_name = self.bus.settings.agent.max_steps, "start"
        for _ in range(limit):
            thought = await self.ask(Think(situation=situation), step=step_name)
            if not thought.calls:
                if situation.steps:
                    done = AddTask(
                        title=message.content[:_TITLE_CHARACTERS],
                        description=_calls_of(situation),
                        result=thought.content,
                        sources=thought.sources,
                    )
                    await self.publish(done)
                return thought
            results = [await run_tool(self.bus, call, thought.sources, message.time_zone) for call in thought.calls]
            step = Step(content=thought.content, calls=thought.calls, results=tuple(results), sources=thought.sources)
            situation = replace(situation, steps=(*situation.steps, step))
            # Chained, because some servers give every call the same id.
            step_name = derived_id(step_name, *(call.id for call in thought.calls))
        return Thought(
            reasoning="The step limit was reached.",
            content=f"I stopped after {limit} steps (agent.max_steps) without an answer. I tried: "
            f"{_calls_of(situation)}",
            status="abstained",
            sources=thought.sources,
        )


def _calls_of(situation: Situation) -> str:
    return "; ".join(dict.fromkeys(f"{call.tool} {call.arguments}" for step in situation.steps for call in step.calls))
