"""The base of every actor, built in or plugged in."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from mnemobus.bus.actor_base import ActorBase
from mnemobus.bus.causality import current
from mnemobus.bus.client import Bus
from mnemobus.bus.errors import InputError
from mnemobus.bus.ids import derived_id
from mnemobus.bus.protocol import encode
from mnemobus.schemas.base import Command, Envelope, Event, Query, Signal
from mnemobus.schemas.graph import Decision, NodeType

R = TypeVar("R")


class Actor(ActorBase):
    """Owns some state, and meets other actors only through events. Mark its handlers with `@on`."""

    bus: Bus
    """Set before `setup`. It has the `settings` and the `home`."""

    @property
    def envelope(self) -> Envelope:
        """The envelope of the event being handled."""
        handling = current.get()
        if handling is None:
            raise InputError(f"{self.name} read `envelope` outside a handler, where there is no event.")
        return handling.envelope

    async def publish(
        self,
        event: Event | Signal | Command[Any],
        *,
        step: str = "",
        user: str | None = None,
        session: str | None = None,
    ) -> str:
        """Send an event, as `Bus.publish` does. Two of one type from one handler each need a `step`."""
        return await self.bus.publish(event, step=step, user=user, session=session)

    async def ask(
        self,
        request: Command[R] | Query[R],
        *,
        step: str = "",
        user: str | None = None,
        session: str | None = None,
        timeout: float | None = None,
    ) -> R:
        """Ask and wait for the reply, as `Bus.ask` does."""
        return await self.bus.ask(request, step=step, user=user, session=session, timeout=timeout)

    async def decide(
        self,
        action: str,
        reason: str = "",
        *,
        type: NodeType = "reasoning",
        input: Any = None,
        output: Any = None,
        error: str | None = None,
        sources: tuple[str, ...] = (),
    ) -> None:
        """Record a choice in the decision graph, under the event being handled."""
        decision = Decision(
            action=action, reason=reason, type=type, input=input, output=output, error=error, sources=sources
        )
        handling = current.get()
        # Named by content: a replay that decides the same adds nothing, and one that differs shows.
        content = encode(decision).decode()
        await self.bus.publish(
            decision, event_id=derived_id(handling.envelope.id, self.name, content) if handling else None
        )

    def spawn(self, work: Callable[[], Awaitable[object]]) -> None:
        """Run a task until the actor stops. If it raises, the actor's process ends and is restarted."""

        async def detached() -> None:
            current.set(None)
            await work()

        self._mnemobus_tasks.start_soon(detached)
