"""The reader: one small cross-encoder that judges a text, or a pair of them."""

from typing import Literal

from msgspec import Struct

from mnemobus.schemas.base import Query

ReaderTask = Literal["relevance", "answers", "updates", "messages", "prompts", "bears"]
"""`relevance` is the model as published. Each of the others has an adapter of its own."""

MessageKind = Literal[
    "statement", "preference", "rule", "beginner", "expert", "concise", "detailed",
    "question", "follow_up", "earlier", "earlier_follow_up", "list", "recap",
    "request", "correction", "complaint", "todo", "todo_list", "todo_done", "forget", "help", "small_talk",
]  # fmt: skip
"""The classes of `messages`, in order. From `beginner` to `detailed` they are statements for the profile."""

PromptKind = Literal["task", "filler", "rule", "rule_everywhere", "preference", "personal"]
"""The classes of `prompts`, in order: what a sentence that is typed to a coding agent is. A filler has no subject."""

Relation = Literal["unrelated", "supersedes", "restates"]
"""The classes of `updates`, in order: what the second text does to the first."""


class Reading(Struct, frozen=True, kw_only=True):
    logits: tuple[float, ...]
    """One for each class. `relevance`, `answers` and `bears` have one: that the second text fits the first."""
    spans: tuple[tuple[tuple[int, int], ...], tuple[tuple[int, int], ...]] = ((), ())
    """In each text. For `messages` its facts or its subject, and for `updates` the old value and the new."""


class ReadPairs(Query[tuple[Reading, ...]], frozen=True, kw_only=True):
    """Asks for a reading of each pair, in order. For `messages` and `prompts` the second text is empty."""

    task: ReaderTask
    pairs: tuple[tuple[str, str], ...]
