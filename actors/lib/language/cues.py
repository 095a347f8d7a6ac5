"""Finds a text argument by the words around it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from mnemobus.schemas.skills import Parameter, SkillInfo

SLOT = re.compile(r"\{(\w+)\}")
_JOINER = re.compile(
    r"(?:\s|[:：=,，]|是|为|写(?=[^\W\d])|用(?=\ue000)|\bis\b|\bas\b|\bof\b(?=\s\ue000))*+".replace(r"\s", "[ \t\n]")
)
_TRAILING = re.compile(r"(?:[ \t\n,，。;；.!?？！]|\bplease|\bthanks|谢谢|[吧呀啊呢])*\Z", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"(?:(?:the|its|that|this|those|these|all|all the|any) )?(?:\w+ )?(?:it|that|this|them|those|these"
    r"|results?|outputs?|contents?|text|hits|matches|findings|summary|numbers|list|answer|outcome"
    r"|analysis)(?: (?:down|too|for me|for later))?"
    r"|what (?:it|that) says|(?:这个?|那个?|这些|上面的?|刚才的?|它的?)?(?:.{0,4}(?:结果|内容|结论|输出|清单"
    r"|列表)|它|一下|下来|来)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def any_of(phrases: tuple[str, ...]) -> re.Pattern[str]:
    """Match any of the phrases, the longest first, and never within a Latin word."""
    choices = "|".join(
        r"(?<![A-Za-z])" * phrase[0].isascii() + re.escape(phrase) + r"(?![A-Za-z])" * phrase[-1].isascii()
        for phrase in sorted(filter(None, phrases), key=len, reverse=True)
    )
    return re.compile(choices or r"(?!)", re.IGNORECASE)


def cues_of(info: SkillInfo, parameter: Parameter) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the words that lead and end the value: those declared, and those around its slot in the examples."""
    after, before = list(parameter.hint.after), list(parameter.hint.before)
    for example in info.examples:
        for slot in SLOT.finditer(example):
            if slot[1] == parameter.name:
                after += _edge(reversed(_units(example[: slot.start()].rpartition("}")[2])), backwards=True)
                before += _edge(_units(example[slot.end() :].partition("{")[0]), backwards=False)
    return tuple(after), tuple(before)


def _units(text: str) -> Sequence[str]:
    return re.findall(r"[A-Za-z']+|[^\W\d]", text)


def _edge(units: Iterable[str], backwards: bool) -> list[str]:
    """The nearest word, or the nearest one and two Chinese characters."""
    near = list(units)[:2]
    if len(near) == 2 and not near[0].isascii() and not near[1].isascii():
        return [*near[:1] * (backwards or near[0] == "的"), "".join(near[::-1] if backwards else near)]
    return near[:1]


def led_spans(
    hidden: str, start: int, end: int, after: tuple[str, ...], before: tuple[str, ...]
) -> list[tuple[int, int]]:
    """Return the stretches that follow a leading word, in order."""
    spans = []
    for cue in any_of(after).finditer(hidden, start, end):
        joiner = _JOINER.match(hidden, cue.end(), end)
        first = joiner.end() if joiner else cue.end()
        if any_of(after).match(hidden, first, end) and hidden[first : first + 4].lower() != "that":
            # In "grep for TODO", the value follows the second cue.
            continue
        stops = [stop.start() for stop in any_of(before).finditer(hidden, first, end)]
        # In "write go to bed to notes.txt", the "to" before the file is the one that ends it.
        named = [at for at in stops if re.match(r"\D{1,12}?\ue000", hidden[at:end])]
        last = named[-1] if named else stops[0] if stops else end
        trailing = _TRAILING.search(hidden, first, last)
        spans.append((first, trailing.start() if trailing else last))
    return spans


def points_back(text: str) -> bool:
    """Tell whether a stretch such as "it" or "the results" stands for an earlier output."""
    return _POINTS_BACK.fullmatch(text.strip()) is not None


REFERS_BACK = re.compile(
    r"\b(?:it|that|this|them|those|these|same|the (?:report|results?|file|pdf|analysis|output|findings"
    r"|spreadsheet))\b(?! (?:week|month|quarter|year))"
    r"|它|这[个份些]|那[个份些]|刚才|上面|同样|结果|把报[告表]|^\W*报[告表]",
    re.IGNORECASE,
)
DESTINATION = re.compile(
    r"(?:\b(?:to|into|in|as|end of|named|called|create|overwrite|file)|[到入进为成至在往]|新建|创建)\s*\Z",
    re.IGNORECASE,
)
ORIGIN = re.compile(r"(?:\b(?:from|(?<!end )of)|从)\s*\Z", re.IGNORECASE)
