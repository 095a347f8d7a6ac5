"""OpenAI's chat completions, and every server that copies them."""

import re
from typing import Any

import openai

from mnemobus.actors.lib.language.secrets import MASK
from mnemobus.actors.model.provider import NO_KEY, Interrupted, OnChunk, OnText, Provider, RequestRejected
from mnemobus.bus import MnemobusError
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.gateway import RelayOutcome
from mnemobus.schemas.model import Complete, Completion, Dialect, Thinking, ToolCall
from mnemobus.schemas.settings import ModelSettings

_THOUGHT = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)


class OpenAIProvider(Provider):
    official_url = "https://api.openai.com/v1"
    adaptations = {  # noqa: RUF012
        "temperature": "temperature",
        "max_tokens": "max_completion_tokens",
        "a limit": "max_(?:completion_)?tokens",
        "stream_options": "stream_options",
        "a second system message": "system (?:message|role)|roles must alternate",
        "reasoning_content": (
            "(?:unknown|unsupported|extra|unrecognized|not permitted).*reasoning_content"
            "|reasoning_content.*(?:unsupported|not permitted)"
        ),
    }

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        # Both are always given: left out, the SDK would take them from the environment unasked.
        self._client = openai.AsyncOpenAI(
            base_url=self.url,
            api_key=self.key or NO_KEY,
            max_retries=settings.retries,
            timeout=openai.Timeout(settings.timeout_seconds, connect=min(10.0, settings.timeout_seconds)),
        )

    async def close(self) -> None:
        await self._client.close()

    async def send(self, request: Complete, prompt: dict[str, Any], on_text: OnText) -> Completion:
        reply = _Reply()
        try:
            # As `extra_body`, it is spared the SDK's walk over every message, which takes longer than all the rest.
            stream = await self._client.chat.completions.create(
                model=self.settings.name, messages=[], stream=True, extra_body=prompt | self._options(request)
            )
        except openai.APIStatusError as error:
            raise RequestRejected(error.status_code, error.message) from error
        try:
            async with stream:
                if "json" in stream.response.headers.get("content-type", ""):
                    # Some servers answer in one piece whatever was asked.
                    await stream.response.aread()
                    await on_text(reply.take(stream.response.json()))
                else:
                    async for chunk in stream:
                        await on_text(reply.take(chunk.to_dict(warnings=False)))
        except MnemobusError:
            raise
        except Exception as error:
            # Mid-stream, the SDK lets the HTTP library's own errors through.
            raise Interrupted(str(error) or type(error).__name__) from error
        if reply.finish_reason is None:
            raise Interrupted("the stream ended")
        return reply.completion()

    async def relay(self, request: dict[str, Any], on_chunk: OnChunk) -> RelayOutcome:
        self._check_key()
        body = {**request, "model": self.settings.name}
        try:
            if not request.get("stream"):
                response = await self._client.post("/chat/completions", body=body, cast_to=dict[str, Any])
                return RelayOutcome(body=response)
            stream = await self._client.chat.completions.create(
                model=self.settings.name, messages=[], stream=True, extra_body=body
            )
            async with stream:
                async for chunk in stream:
                    await on_chunk(chunk.to_dict(warnings=False))
        except openai.APIStatusError as error:
            # The application would take these for a refusal of its own token.
            if error.status_code in (401, 403):
                raise self._error(f"answered {error.status_code}", "Check model.api_key_env.") from error
            fields = error.body if isinstance(error.body, dict) else {"message": error.message}
            masked = {
                name: value.replace(self.key, MASK) if isinstance(value, str) else value
                for name, value in fields.items()
            }
            return RelayOutcome(status=error.status_code, body={"error": masked})
        except MnemobusError:
            raise
        except Exception as error:
            problem = f"gave no whole answer ({error.__cause__ or error})"
            raise self._error(problem, "Check that it is running.") from error
        return RelayOutcome()

    def dialect(self) -> Dialect:
        joins, drops = (name in self.avoided for name in ("a second system message", "reasoning_content"))
        return Dialect(format="openai", joins_system=joins, drops_thinking=drops)

    def _options(self, request: Complete) -> dict[str, Any]:
        avoided = self.avoided
        is_official = self.url == self.official_url
        limit_name = "max_completion_tokens" if is_official or "max_tokens" in avoided else "max_tokens"
        options = {
            "temperature": request.temperature,
            "stream_options": {"include_usage": True},
            limit_name: None if "a limit" in avoided else request.max_tokens,
            # Requests with one key go to one cache. Other servers cache a prefix unasked.
            "prompt_cache_key": derived_id(request.messages[0].content) if is_official else None,
        }
        return {name: value for name, value in options.items() if value is not None and name not in avoided}


class _Reply:
    """Puts a completion together from its chunks."""

    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self._text = self._thought = ""
        self._shown = 0
        self._is_refusal = False
        self._calls: dict[int, dict[str, str]] = {}
        self._usage: dict[str, Any] = {}

    def take(self, chunk: dict[str, Any]) -> str:
        """Add a chunk, and return the text that it brings."""
        self._usage = chunk.get("usage") or self._usage
        if not chunk.get("choices"):
            return ""
        choice = chunk["choices"][0]
        delta = choice.get("delta") or choice.get("message") or {}
        implied_reason = "stop" if "message" in choice else None
        self.finish_reason = choice.get("finish_reason") or self.finish_reason or implied_reason
        for number, part in enumerate(delta.get("tool_calls") or ()):
            call = self._calls.setdefault(part.get("index", number), {"id": "", "tool": "", "arguments": ""})
            function = part.get("function") or {}
            call["id"] = part.get("id") or call["id"]
            call["tool"] = function.get("name") or call["tool"]
            call["arguments"] += function.get("arguments") or ""
        self._thought += delta.get("reasoning_content") or delta.get("reasoning") or ""
        self._is_refusal |= bool(delta.get("refusal"))
        self._text += delta.get("content") or delta.get("refusal") or ""
        # Some servers leave a model's reasoning in its text, between tags.
        answer = "" if "<think>".startswith(self._text.lstrip()) else self._split()[1]
        new, self._shown = answer[self._shown :], len(answer)
        return new

    def _split(self) -> tuple[str, str]:
        found = _THOUGHT.match(self._text)
        return (found[1], self._text[found.end() :]) if found else ("", self._text)

    def completion(self) -> Completion:
        inline, answer = self._split()
        details = self._usage.get("prompt_tokens_details") or {}
        return Completion(
            content=answer,
            thinking=(Thinking(text=thought),) if (thought := self._thought or inline.strip()) else (),
            refused=self._is_refusal or self.finish_reason == "content_filter",
            cached_tokens=details.get("cached_tokens", self._usage.get("prompt_cache_hit_tokens")),
            calls=tuple(ToolCall(**{**call, "id": call["id"] or f"call_{n}"}) for n, call in self._calls.items()),
            cut_short=self.finish_reason == "length",
            input_tokens=self._usage.get("prompt_tokens"),
            output_tokens=self._usage.get("completion_tokens"),
        )
