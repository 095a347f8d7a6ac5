"""The base of every actor, built in or plugged in."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, Literal, TypeVar

from anyio.abc import TaskGroup

from mnemobus.bus.causality import current
from mnemobus.bus.client import Bus
from mnemobus.bus.errors import InputError
from mnemobus.bus.ids import derived_id
from mnemobus.bus.protocol import encode
from mnemobus.schemas.base import Command, Envelope, Event, Query, Signal, snake_case
from mnemobus.schemas.graph import Decision, NodeType

R = TypeVar("R")


class Actor:
    """Owns some state, and meets other actors only through events. Mark its handlers with `@on`."""

    name: str = ""
    """Its durable subscription, which one process holds at a time. By default the class name in snake case."""
    start_from: Literal["now", "oldest"] = "now"
    """Where a name that the broker has never seen starts. After that it goes on where it left off."""
    concurrency: int = 32
    """How many events each handler works on at once. Handlers of ordered events share one bound."""

    bus: Bus
    """Set before `setup`. It has the `settings` and the `home`."""
    resources: AsyncExitStack
    """What is entered here in `setup` is closed when the actor stops."""
    _mnemobus_tasks: TaskGroup

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" not in vars(cls):
            cls.name = snake_case(cls.__name__)

    @property
    def runs_alone(self) -> bool:
        """On NATS, processes with one name share its events. Override this to refuse a second one."""
        return False

    async def setup(self) -> None:
        """Override to open resources. It runs once the name is held, before any event."""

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
