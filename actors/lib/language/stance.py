"""Tells a request from talk that only mentions what a skill does."""

import re
from collections.abc import Iterable
from typing import Literal, cast

from mnemobus.actors.lib.text.ngram_model import load_model

Stance = Literal["request", "forbids", "names a skill", "asks how", "narrates", "supposes"]

_TAKEN_BACK = re.compile(
    r"(?:[,，.。…—-]|\bbut) ?(?:but )?(?:never ?mind|forget it|scratch that|还是算了|算了|不用了)[吧\W]*$",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"^\W*(?:what|how|which|when|why|does|is|explain|describe|tell me about)\b|什么|干嘛|怎么|如何|啥|介绍|解释",
    re.IGNORECASE,
)


def is_taken_back(request: str) -> bool:
    return _TAKEN_BACK.search(request[-40:]) is not None


def stance_of(clause: str, skill_names: Iterable[str] = ()) -> Stance:
    stance = cast(Stance, load_model("stance").label_of(clause))
    is_about_skill = (
        stance != "forbids" and _QUESTION.search(clause) and any(_is_named(name, clause) for name in skill_names)
    )
    return "names a skill" if is_about_skill else stance


def _is_named(name: str, clause: str) -> bool:
    """A name that is an ordinary word, such as "weather", counts only where it is spoken of as a skill."""
    if name.lower() not in clause.lower():
        return False
    quoted = re.escape(name)
    if re.search(r"[-_]|[a-z][A-Z]", name):
        return (
            re.search(rf"(?<!using )(?<!with )(?<!用)(?<![A-Za-z0-9_-]){quoted}(?![A-Za-z0-9_-])", clause) is not None
        )
    spoken_of = rf"{quoted} ?(?:skill|tool|技能|工具|是[干做]|有什么用|怎么用)|does {quoted} (?:do|work)\b"
    return re.search(spoken_of, clause, re.IGNORECASE) is not None
