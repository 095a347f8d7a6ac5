"""Anthropic's messages, and the servers that copy them."""

from typing import Any

import anthropic
import msgspec

from mnemobus.actors.model.provider import NO_KEY, Interrupted, OnText, Provider, RequestRejected
from mnemobus.bus import MnemobusError
from mnemobus.schemas.model import Complete, Completion, Dialect, Thinking, ToolCall
from mnemobus.schemas.settings import ModelSettings

_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class AnthropicProvider(Provider):
    official_url = "https://api.anthropic.com"
    adaptations = {"temperature": "temperature", "cache_control": "cache_control"}  # noqa: RUF012

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        # Given a key and an address, the SDK takes neither from the environment. It adds /v1 itself.
        self._client = anthropic.AsyncAnthropic(
            base_url=self.url.rstrip("/").removesuffix("/v1"),
            api_key=self.key or NO_KEY,
            max_retries=settings.retries,
            timeout=anthropic.Timeout(settings.timeout_seconds, connect=min(10.0, settings.timeout_seconds)),
        )

    async def close(self) -> None:
        await self._client.close()

    async def send(self, request: Complete, prompt: dict[str, Any], on_text: OnText) -> Completion:
        reply, limit = _Reply(), request.max_tokens or self.settings.max_output_tokens
        try:
            # The SDK has no parameter for temperature, which its newer models refuse.
            body = prompt | self._options(request)
            stream = await self._client.messages.create(
                model=self.settings.name, messages=[], max_tokens=limit, stream=True, extra_body=body
            )
        except anthropic.APIStatusError as error:
            raise RequestRejected(error.status_code, error.message) from error
        try:
            async with stream:
                if "json" in stream.response.headers.get("content-type", ""):
                    await stream.response.aread()
                    await on_text(reply.take({"type": "message_start", "message": stream.response.json()}))
                else:
                    async for event in stream:
                        await on_text(reply.take(event.to_dict(warnings=False)))
        except MnemobusError:
            raise
        except Exception as error:
            # An overload in mid-stream comes as an event, which the SDK raises with the status 200 and does not retry.
            raise Interrupted(str(error) or type(error).__name__) from error
        if reply.stop_reason is None:
            raise Interrupted("the stream ended")
        return reply.completion()

    def dialect(self) -> Dialect:
        return Dialect(format="anthropic", drops_caching="cache_control" in self.avoided)

    def _options(self, request: Complete) -> dict[str, Any]:
        is_left_out = request.temperature is None or "temperature" in self.avoided
        return {} if is_left_out else {"temperature": min(request.temperature or 0.0, 1.0)}


class _Reply:
    """Puts a completion together from its events."""

    def __init__(self) -> None:
        self.stop_reason: str | None = None
        self._blocks: dict[int, dict[str, Any]] = {}
        self._usage: dict[str, int] = {}

    def take(self, event: dict[str, Any]) -> str:
        """Add an event, and return the text that it brings."""
        payload = event.get("message") or event.get("delta") or {}
        self.stop_reason = payload.get("stop_reason") or self.stop_reason
        usage = payload.get("usage") or event.get("usage") or {}
        self._usage |= {name: count for name, count in usage.items() if count is not None}
        if event["type"] == "content_block_delta" and (field := _DELTA_FIELDS.get(payload["type"])):
            block = self._blocks.setdefault(event["index"], {"type": "text"})
            block[field] = (block.get(field) or "") + payload[field]
            return str(payload.get("text", ""))
        if event["type"] == "content_block_start":
            new = {event["index"]: event["content_block"]}
        else:
            new = dict(enumerate(payload.get("content") or ()))
        self._blocks |= new
        return "".join(block.get("text") or "" for block in new.values())

    def completion(self) -> Completion:
        blocks, usage = self._blocks.values(), self._usage
        inputs = [count for name, count in usage.items() if name.endswith("input_tokens")]
        return Completion(
            content="".join(block.get("text") or "" for block in blocks if block["type"] == "text"),
            calls=tuple(
                ToolCall(
                    id=block.get("id") or f"call_{number}",
                    tool=block["name"],
                    arguments=block.get("partial_json") or msgspec.json.encode(block.get("input") or {}).decode(),
                )
                for number, block in enumerate(blocks)
                if block["type"] == "tool_use"
            ),
            thinking=tuple(
                Thinking(
                    text=block.get("thinking") or "",
                    signature=block.get("signature") or block.get("data") or "",
                    is_redacted="data" in block,
                )
                for block in blocks
                if block["type"].endswith("thinking")
            ),
            cut_short=self.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            refused=self.stop_reason == "refusal",
            input_tokens=sum(inputs) if inputs else None,
            output_tokens=usage.get("output_tokens"),
            cached_tokens=usage.get("cache_read_input_tokens"),
        )
