"""What every provider shares: its key, adapting to a server's refusals, and wording its failures.

The SDKs retry rate limits, overloads and failed connections, but only until a stream has begun.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, ClassVar

from msgspec.structs import replace

from mnemobus.actors.lib.language.secrets import MASK, mask_secrets
from mnemobus.actors.lib.provider_formats import as_sent, checksum_of
from mnemobus.actors.lib.text.loose_json import dig
from mnemobus.actors.model.chat_completions import ReplyBuilder, translate_request
from mnemobus.bus import MnemobusError, ModelError
from mnemobus.bus.errors import PromptTooLongError
from mnemobus.schemas.gateway import RelayOutcome
from mnemobus.schemas.model import Complete, Completion, Dialect
from mnemobus.schemas.settings import ModelSettings

OnText = Callable[[str], Awaitable[None]]
OnChunk = Callable[[dict[str, Any]], Awaitable[None]]

NO_KEY = "no-key-needed"
_TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window|limit)|(?:prompt|input|request) (?:is )?too (?:long|large)"
    r"|too many (?:input )?tokens"
    r"|maximum (?:model|prompt) length|exceeded model token limit",
    re.IGNORECASE,
)


class RequestRejected(Exception):
    """The server answered with an error status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Interrupted(Exception):
    """The stream began, and ended before the reply did."""


class Provider(ABC):
    official_url: ClassVar[str]
    adaptations: ClassVar[dict[str, str]]
    """For each thing that a request can do without, what a refusal of it says."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.url = settings.base_url or self.official_url
        self.key = os.environ.get(settings.api_key_env, "").strip() if settings.api_key_env else NO_KEY
        self.avoided: set[str] = set()
        """What this server has refused, and is not sent again."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def dialect(self) -> Dialect: ...

    @abstractmethod
    async def send(self, request: Complete, prompt: dict[str, Any], on_text: OnText) -> Completion:
        """Stream one completion. Raises RequestRejected, Interrupted, or whatever kept it from connecting."""

    async def complete(self, request: Complete, new_stream: Callable[[], OnText]) -> Completion:
        """Raises ModelError if the server does not give a whole completion, or PromptTooLongError."""
        self._check_key()
        may_restart = self.settings.retries > 0
        while True:
            avoided, dialect = set(self.avoided), self.dialect()
            prompt = as_sent(request, dialect)
            try:
                completion = await self.send(request, prompt, new_stream())
                return replace(completion, dialect=replace(dialect, checksum=checksum_of(prompt)))
            except RequestRejected as refusal:
                status, message = refusal.status, str(refusal)
                if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(message)):
                    problem = f"says that the prompt is too long: {message}"
                    raise self._error(problem, "Lower model.context_tokens.", PromptTooLongError) from refusal
                rejected = (
                    name
                    for name, words in self.adaptations.items()
                    if name not in avoided and re.search(words, message, re.IGNORECASE)
                )
                if status not in (400, 422, 500) or (name := next(rejected, None)) is None:
                    raise self._error(f"answered {status}: {message}", _fix_for(status)) from refusal
                self.avoided.add(name)
            except Interrupted as cut:
                if not may_restart:
                    raise self._error(f"stopped before its reply was finished ({cut})", "Try again.") from cut
                may_restart = False
            except MnemobusError:
                raise
            except Exception as error:
                problem = f"gave no answer ({error.__cause__ or error or type(error).__name__})"
                raise self._error(problem, "Check that it is running, and model.base_url.") from error

    async def relay(self, request: dict[str, Any], on_chunk: OnChunk) -> RelayOutcome:
        """Answer a chat completions request. This translates it; a provider that speaks it passes it on."""
        reply = ReplyBuilder(self.settings.name)

        def new_stream() -> OnText:
            if reply.has_streamed:
                raise self._error("stopped before its reply was finished", "Try again.")

            async def stream(text: str) -> None:
                if text and request.get("stream"):
                    await on_chunk(reply.piece(text))

            return stream

        completion = await self.complete(translate_request(request), new_stream)
        if not request.get("stream"):
            return RelayOutcome(body=reply.whole(completion))
        for chunk in reply.ending(completion, with_usage=bool(dig(request, "stream_options", "include_usage"))):
            await on_chunk(chunk)
        return RelayOutcome()

    def _check_key(self) -> None:
        if not self.key:
            raise ModelError(
                f"model.api_key_env names {self.settings.api_key_env}, which was not set when the hub started. "
                "Set it, then run `mnemobus stop` and try again."
            )

    def _error(self, problem: str, fix: str, kind: type[MnemobusError] = ModelError) -> MnemobusError:
        return kind(mask_secrets(f"The model at {self.url} {problem.replace(self.key, MASK)[:500]}. {fix}"))


def _fix_for(status: int) -> str:
    if status in (401, 403):
        return "Check the key in the variable that model.api_key_env names."
    if status in (400, 404, 422):
        return "Check model.name, base_url and max_output_tokens; if it takes no tools, set model.tools = false."
    return "Try again later."
