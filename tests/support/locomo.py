"""Reads LoCoMo (Maharana et al., 2024): its turns, and its questions with their evidence."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from tests.support.installation import DATA

FILE = DATA / "locomo" / "locomo10.json"


@dataclass(frozen=True)
class Conversation:
    speakers: set[str]
    turns: list[dict[str, Any]]
    """As `memory import` takes them."""
    questions: list[tuple[str, set[str]]]
    """Categories 1 to 4, each with the ids of its evidence turns."""


def conversations() -> list[Conversation]:
    return [_read(sample) for sample in json.loads(FILE.read_text(encoding="utf-8"))]


def _read(sample: dict[str, Any]) -> Conversation:
    talk, turns = sample["conversation"], []
    for session in (name for name in talk if re.fullmatch(r"session_\d+", name)):
        time = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC).isoformat()
        turns += [
            {"id": turn["dia_id"], "session": session, "speaker": turn["speaker"], "text": turn["text"], "time": time}
            for turn in talk[session]
        ]
    ids = {turn["id"] for turn in turns}
    questions = [
        (asked["question"], evidence)
        for asked in sample["qa"]
        if asked["category"] <= 4 and (evidence := ids & set(re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))))
    ]
    return Conversation({talk["speaker_a"], talk["speaker_b"]}, turns, questions)
