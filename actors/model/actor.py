"""The only actor that talks to a language model."""

import math
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mnemobus.bus import Actor, ConfigError, ModelError, on
from mnemobus.schemas.conversation import ReplyChunk
from mnemobus.schemas.model import Complete, Completion

if TYPE_CHECKING:
    from mnemobus.actors.model.openai_provider import OpenAIProvider


class Model(Actor):
    start_from = "oldest"
    concurrency = 64

    async def setup(self) -> None:
        settings = self.bus.settings.model
        self._provider: OpenAIProvider | None = None
        if settings.provider == "none":
            return
        if not settings.name:
            raise ConfigError(f"model.provider is {settings.provider!r}, but model.name is empty. Name the model.")
        # Imported here: the SDK takes a second to load, and most starts have no use for it.
        from mnemobus.actors.model import openai_provider

        self._provider = openai_provider.OpenAIProvider(settings)
        self.resources.push_async_callback(self._provider.close)

    @on(timeout=math.inf)
    async def complete(self, command: Complete) -> Completion:
        if self._provider is None:
            raise ModelError("No language model is configured. Set model.provider and model.name.")
        turn, is_first = self.envelope.turn, True

        async def stream(text: str) -> None:
            nonlocal is_first
            if text and command.stream and turn:
                await self.publish(ReplyChunk(text=text, turn=turn, restart=is_first))
                is_first = False

        completion = None
        async with self.bus.until_end_of(turn):
            completion = await self._provider.complete(command, stream)
        if completion is None:
            raise ModelError("The call was stopped, because its turn had ended.")
        sources = dict.fromkeys(source for message in command.messages for source in message.sources)
        return replace(completion, sources=tuple(sources))
