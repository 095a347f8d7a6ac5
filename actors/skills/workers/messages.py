"""The lines of JSON between the skills actor and a worker."""

from typing import Any

from msgspec import Struct

from mnemobus.schemas.base import Failure
from mnemobus.schemas.settings import Settings
from mnemobus.schemas.skills import Call, CallOutcome, SkillInfo


class Describe(Struct, tag=True):
    file: str


class Run(Struct, tag=True):
    call: Call
    source: str
    settings: Settings
    command: tuple[str, ...] = ()


class Answer(Struct, tag=True):
    value: Any = None
    error: Failure | None = None


class Described(Struct, tag=True):
    skills: list[SkillInfo]
    problems: list[str]


class Started(Struct, tag=True):
    """The skill is loaded, and its time runs from now."""


class Progress(Struct, tag=True):
    text: str


class Request(Struct, tag=True):
    topic: str
    body: dict[str, Any]


class Finished(Struct, tag=True):
    outcome: CallOutcome
    is_bloated: bool = False
    """The worker has grown too large to keep."""


ToWorker = Describe | Run | Answer
FromWorker = Described | Started | Progress | Request | Finished
