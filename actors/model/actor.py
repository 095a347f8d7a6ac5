"""The only actor that talks to a language model."""

import math
from pkgutil import resolve_name
from typing import Any

from msgspec.structs import replace

from mnemobus.actors.lib.provider_formats import masked_for
from mnemobus.actors.model.provider import OnText, Provider
from mnemobus.bus import Actor, ConfigError, ModelError, on
from mnemobus.schemas.conversation import ReplyChunk
from mnemobus.schemas.gateway import RelayChat, RelayChunk, RelayOutcome
from mnemobus.schemas.model import Complete, Completion

# Named rather than imported: an SDK takes a second to load, and most starts have no use for it.
_PROVIDERS = {
    "openai": "mnemobus.actors.model.openai_provider:OpenAIProvider",
    "anthropic": "mnemobus.actors.model.anthropic_provider:AnthropicProvider",
}
_NO_MODEL = "No language model is configured. Set model.provider and model.name."
_STOPPED = "The call was stopped, because its turn had ended."


class Model(Actor):
    start_from = "oldest"
    concurrency = 64

    async def setup(self) -> None:
        settings = self.bus.settings.model
        self._provider: Provider | None = None
        if settings.provider == "none":
            return
        if not settings.name:
            raise ConfigError(f"model.provider is {settings.provider!r}, but model.name is empty. Name the model.")
        self._provider = provider = resolve_name(_PROVIDERS[settings.provider])(settings)
        self.resources.push_async_callback(provider.close)

    @on(timeout=math.inf)
    async def relay(self, query: RelayChat) -> RelayOutcome:
        if self._provider is None:
            raise ModelError(_NO_MODEL)

        async def pass_on(chunk: dict[str, Any]) -> None:
            await self.publish(RelayChunk(turn=self.envelope.turn, chunk=chunk))

        async with self.bus.until_end_of(self.envelope.turn):
            return await self._provider.relay(query.request, pass_on)
        raise ModelError(_STOPPED)

    @on(timeout=math.inf)
    async def complete(self, command: Complete) -> Completion:
        if self._provider is None:
            raise ModelError(_NO_MODEL)
        turn, completion = self.envelope.turn, None

        def new_stream() -> OnText:
            is_first = True

            async def stream(text: str) -> None:
                nonlocal is_first
                if text and command.stream and turn:
                    await self.publish(ReplyChunk(text=text, turn=turn, restart=is_first))
                    is_first = False

            return stream

        command = masked_for(self.envelope.source, command, self.bus.settings.privacy.patterns)
        async with self.bus.until_end_of(turn):
            completion = await self._provider.complete(command, new_stream)
        if completion is None:
            raise ModelError(_STOPPED)
        sources = dict.fromkeys(source for message in command.messages for source in message.sources)
        return replace(completion, sources=tuple(sources))
