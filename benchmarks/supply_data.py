"""Projects with earlier conversations, and prompts that those bear on or do not."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tests.support.installation import DATA

CASES = Path(__file__).with_name("cases")
Conversation = list[dict[str, str]]


@dataclass(frozen=True)
class Prompt:
    text: str
    wanted: frozenset[str] = frozenset()
    """The words or phrases that should be supplied. With none, nothing should be."""
    sessions: frozenset[str] = frozenset()
    """Those that bear on it."""

    def share_held_by(self, supplied: str) -> float:
        return sum(_holds(supplied, part) for part in self.wanted) / len(self.wanted)


@dataclass(frozen=True)
class Project:
    conversations: list[Conversation]
    prompts: list[Prompt]

    def messages(self) -> Iterator[dict[str, Any]]:
        """As `memory import` takes them, a day apart."""
        start = datetime(2026, 3, 1, tzinfo=UTC)
        for day, turns in enumerate(self.conversations):
            for place, turn in enumerate(turns):
                role = "user" if turn["role"] == "user" else "agent"
                time = start + timedelta(day, 60 * place)
                yield {"id": f"{day}-{place}", "text": turn["text"], "role": role, "session": f"s{day}", "time": time}


def _holds(text: str, part: str) -> bool:
    return part in _words(text) if _words(part) == {part} else part.lower() in text.lower()


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9_]+", text.lower()))


def _text_of(conversations: list[Conversation]) -> str:
    return " ".join(turn["text"] for turns in conversations for turn in turns)


def sde_bench() -> Project:
    """Of a report's policy, the words are wanted that its conversations have and it has not (Vectorize, 2026)."""
    decoys, tasks = (
        json.loads((DATA / "sde-bench" / f"{name}.json").read_bytes()) for name in ("decoy_conversations", "tasks")
    )
    conversations = [decoy["turns"] for decoy in decoys]
    prompts = [Prompt(text) for text in (CASES / "unrelated-prompts.txt").read_text("utf-8").splitlines()]
    for task in tasks:
        own = task["conversations"] if isinstance(task["conversations"][0], list) else [task["conversations"]]
        wanted = _words(task["policy"]) & _words(_text_of(own)) - _words(task["bug_report"])
        sessions = frozenset(f"s{len(conversations) + number}" for number in range(len(own)))
        prompts.append(Prompt(task["bug_report"], frozenset(wanted), sessions))
        conversations += own
    return Project(conversations, prompts)


def written_cases(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (CASES / f"supply-{name}.jsonl").read_text("utf-8").splitlines()]


def written_projects(name: str) -> Iterator[Project]:
    for case in written_cases(name):
        prompts = [Prompt(text) for text in case["unrelated"]]
        for related in case["related"]:
            needs, talk = frozenset(related["needs"]), enumerate(case["conversations"])
            sessions = {f"s{day}" for day, turns in talk if any(_holds(_text_of([turns]), need) for need in needs)}
            prompts.append(Prompt(related["prompt"], needs, frozenset(sessions)))
        yield Project(case["conversations"], prompts)
