"""Counts tokens: with the model's tokenizer, or with an estimate that does not fall short."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from mnemobus.bus import ConfigError
from mnemobus.bus.errors import describe
from mnemobus.schemas.model import PromptMessage, Tool

Count = Callable[[str], int]

MESSAGE_OVERHEAD = 6
REQUEST_OVERHEAD = 6
_CALL_OVERHEAD = 12
_TOOL_OVERHEAD = 10
_ONE_TOKEN = re.compile(r" ?[A-Z]?[a-z]{1,4}| ?[A-Z]{1,2}| ?[!-/:-@\[-`{-~]|[\x00-\x7f]")
_UNWORDLIKE = re.compile(r"[bcdfghj-np-tv-xz]{3}|[a-z][A-Z]", re.ASCII)
_HAN = re.compile("[\u4e00-\u9fff]")


def ceiling(text: str) -> int:
    """It allows for small vocabularies, which take a token for each digit and two or three for a Chinese character."""
    count = len(_ONE_TOKEN.findall(text)) + len(_UNWORDLIKE.findall(text)) // 2
    if text.isascii():
        return count
    wide = len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore"))
    return count + wide - len(_HAN.findall(text)) // 2


def counter_for(tokenizer: str) -> Count:
    """Blocks, and may download. Raises ConfigError."""
    if not tokenizer:
        return ceiling
    from tokenizers import Tokenizer

    path = Path(tokenizer)
    try:
        if not path.is_absolute():
            path = Path(_downloaded(tokenizer))
        compiled = Tokenizer.from_file(str(path / "tokenizer.json" if path.is_dir() else path)).compile()
    except Exception as error:
        reason = describe(error).splitlines()[0]
        raise ConfigError(
            f"model.tokenizer is {tokenizer!r}, which cannot be loaded ({reason}). Name a tokenizer.json, or "
            "leave it empty."
        ) from error
    return lambda text: len(compiled.encode_batch([text], padding=None, truncation=None)[0].ids) if text else 0


def _downloaded(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, "tokenizer.json")
    return cached if isinstance(cached, str) else hf_hub_download(name, "tokenizer.json")


def message_cost(message: PromptMessage, count: Count) -> int:
    calls = sum(_CALL_OVERHEAD + count(f"{call.id} {call.tool} {call.arguments}") for call in message.calls)
    thinking = sum(count(block.text) for block in message.thinking)
    return MESSAGE_OVERHEAD + count(message.content) + count(message.call_id or "") + calls + thinking


def tool_cost(tool: Tool, count: Count) -> int:
    # Chat templates write a schema with a space after each comma and colon.
    return _TOOL_OVERHEAD + count(msgspec.json.format(msgspec.json.encode(tool), indent=0).decode())


def request_cost(messages: Iterable[PromptMessage], tools: Iterable[Tool], count: Count) -> int:
    message_tokens = sum(message_cost(message, count) for message in messages)
    return REQUEST_OVERHEAD + message_tokens + sum(tool_cost(tool, count) for tool in tools)
