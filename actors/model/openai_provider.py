"""OpenAI's chat completions, and every server that copies them."""

import os
from collections.abc import Awaitable, Callable
from typing import Any

import openai

from mnemobus.actors.text.secrets import MASK, mask_secrets
from mnemobus.bus import ModelError
from mnemobus.schemas.model import Complete, Completion, PromptMessage, ToolCall
from mnemobus.schemas.settings import ModelSettings

_OFFICIAL_URL = "https://api.openai.com/v1"
_NO_KEY = "no-key-needed"


class OpenAIProvider:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._url = settings.base_url or _OFFICIAL_URL
        self._key = os.environ.get(settings.api_key_env, "").strip() if settings.api_key_env else _NO_KEY
        # Both are always given: left out, the SDK would take them from the environment unasked.
        self._client = openai.AsyncOpenAI(
            base_url=self._url,
            api_key=self._key or _NO_KEY,
            timeout=openai.Timeout(settings.timeout_seconds, connect=min(10.0, settings.timeout_seconds)),
        )

    async def close(self) -> None:
        await self._client.close()

    async def complete(self, request: Complete, on_text: Callable[[str], Awaitable[None]]) -> Completion:
        """Stream one completion. Raises ModelError if the server does not give a whole one."""
        if not self._key:
            raise ModelError(
                f"model.api_key_env names {self._settings.api_key_env}, which was not set when the hub started. "
                "Set it, then run `mnemobus stop` and try again."
            )
        tools = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in request.tools
        ]
        options: dict[str, Any] = {
            "model": self._settings.name,
            "messages": [wire_message(message) for message in request.messages],
            "stream_options": {"include_usage": True},
            **({} if request.temperature is None else {"temperature": request.temperature}),
            **({"tools": tools} if tools else {}),
        }
        reply = _Reply()
        try:
            async with await self._client.chat.completions.create(stream=True, **options) as stream:
                if "json" in stream.response.headers.get("content-type", ""):
                    # Some servers answer in one piece whatever was asked.
                    await stream.response.aread()
                    await on_text(reply.take(stream.response.json()))
                else:
                    async for chunk in stream:
                        await on_text(reply.take(chunk.to_dict(warnings=False)))
        except openai.APIStatusError as error:
            raise self._error(f"answered {error.status_code}: {error.message}", _fix_for(error.status_code)) from error
        except Exception as error:
            # Mid-stream, the SDK lets the HTTP library's own errors through.
            problem = f"gave no answer ({error.__cause__ or error or type(error).__name__})"
            raise self._error(problem, "Check that it is running, and model.base_url.") from error
        if reply.finish_reason is None:
            raise self._error("stopped before its reply was finished", "Try again.")
        return reply.completion()

    def _error(self, problem: str, fix: str) -> ModelError:
        message = f"The model at {self._url} {problem[:500]}. {fix}"
        return ModelError(mask_secrets(message.replace(self._key, MASK)))


def _fix_for(status: int) -> str:
    if status in (401, 403):
        return "Check the key in the variable that model.api_key_env names."
    if status in (400, 404, 422):
        return "Check model.name, base_url and context_tokens; if it takes no tools, set model.tools = false."
    return "Try again later."


def wire_message(message: PromptMessage) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.calls:
        sent["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": call.arguments}}
            for call in message.calls
        ]
    if message.call_id:
        sent["tool_call_id"] = message.call_id
    return sent


class _Reply:
    """Puts a completion together from its chunks."""

    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self._text: list[str] = []
        self._calls: dict[int, dict[str, str]] = {}
        self._usage: dict[str, Any] = {}

    def take(self, chunk: dict[str, Any]) -> str:
        """Add a chunk, and return the text that it brings."""
        self._usage = chunk.get("usage") or self._usage
        if not chunk.get("choices"):
            return ""
        choice = chunk["choices"][0]
        delta = choice.get("delta") or choice.get("message") or {}
        self.finish_reason = (
            choice.get("finish_reason") or self.finish_reason or ("stop" if "message" in choice else None)
        )
        for number, part in enumerate(delta.get("tool_calls") or ()):
            call = self._calls.setdefault(part.get("index", number), {"id": "", "tool": "", "arguments": ""})
            function = part.get("function") or {}
            call["id"] = part.get("id") or call["id"]
            call["tool"] = function.get("name") or call["tool"]
            call["arguments"] += function.get("arguments") or ""
        self._text.append(delta.get("content") or delta.get("refusal") or "")
        return self._text[-1]

    def completion(self) -> Completion:
        return Completion(
            content="".join(self._text),
            calls=tuple(ToolCall(**{**call, "id": call["id"] or f"call_{n}"}) for n, call in self._calls.items()),
            cut_short=self.finish_reason == "length",
            input_tokens=self._usage.get("prompt_tokens"),
            output_tokens=self._usage.get("completion_tokens"),
        )
