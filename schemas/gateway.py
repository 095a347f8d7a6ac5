"""An application's own request, on its way through the OpenAI-compatible gateway."""

from typing import Any

from msgspec import Struct

from mnemobus.schemas.base import Event, Query, Signal

GATEWAY = "gateway"
"""The source of its events, and the agent of its replies."""


class GatewayRequest(Event, frozen=True, kw_only=True):
    """Opens a turn that the agent takes no part in."""

    turn_role = "opens"

    content: str
    sources: tuple[str, ...] = ()


class RelayedMessage(Struct, frozen=True, kw_only=True):
    message: dict[str, Any]
    sources: tuple[str, ...] = ()


class Relayed(Event, frozen=True, kw_only=True):
    """The graph's copy of what was passed on."""

    messages: tuple[RelayedMessage, ...]
    tools: list[dict[str, Any]]
    checksum: str


class RelayOutcome(Struct, frozen=True, kw_only=True):
    status: int = 200
    body: dict[str, Any] = {}
    """The completion, or the provider's error. After a stream it is empty."""


class RelayChat(Query[RelayOutcome], frozen=True, kw_only=True):
    """Passes a chat completions request to the configured model.

    It is a query because the journal blanks forgotten text, and an application's messages must arrive whole.
    """

    request: dict[str, Any]


class RelayChunk(Signal, frozen=True, kw_only=True):
    turn: str | None
    chunk: dict[str, Any]
