"""What a sub-agent is given, and what it may do."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct

InheritMode = Literal["full", "shallow", "selective", "none"]
Limit = Annotated[int, Meta(ge=0)] | None


def is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


class Isolation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """For a child, each is narrowed to its parent's. None is as the parent has it."""

    max_tokens: Limit = None
    max_files: Limit = None
    max_tool_results: Limit = None
    allowed_tools: tuple[tuple[str, ...], ...] = ()
    """Lists of names or patterns. A tool must be on every one of them."""
    denied_tools: tuple[str, ...] = ()
    expires: float | None = None
    """In seconds since 1970."""
    root: str | None = None
    """The folder that file skills cannot leave."""

    def permits(self, tool: str) -> bool:
        return all(is_among(tool, allowed) for allowed in self.allowed_tools) and not is_among(tool, self.denied_tools)


class Inheritance(Struct, frozen=True, kw_only=True, omit_defaults=True):
    mode: InheritMode = "selective"
    conversation: bool = True
    files: bool = True
    tool_results: bool = True
    environment: bool = True
    max_messages: Limit = None
    max_files: Limit = None
    max_tool_results: Limit = None
    filtered: bool = True
    """Mask secrets, and drop what the `[privacy]` lists name."""
    target_tokens: Annotated[int, Meta(ge=1)] | None = None
    isolation: Isolation = Isolation()
