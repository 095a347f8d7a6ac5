"""Splits a request into the things that it asks for, in the order in which they are to be done."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mnemobus.actors.lib.language.sentences import mood_of
from mnemobus.actors.lib.language.stance import stance_of
from mnemobus.actors.lib.language.words import words
from mnemobus.actors.lib.text.ngram_model import load_model

_JOINT = re.compile(
    r"(?:[\s,;!?，；。！？、+&→]|\.(?!\w)|->|(?<!\S)\(?[1-9][).、](?!\d)"
    r"|\b(?:and|but|plus|so|then|after that|afterwards?|finally|lastly)\b"
    r"|然后|接着|随后|最后|顺[便手]|另外|完了|并且?|同时|再|[之以]?后)*+",
    re.IGNORECASE,
)
"""Punctuation and conjunctions. Whether they join two clauses or two nouns is for the classifier."""
_TOKEN = re.compile(r"\ue000+|[a-z]+(?:['’-][a-z]+)*|\d+|\S", re.IGNORECASE)
_PAUSE = re.compile(r"[,;.!?，；。！？\n]")
_MOST_CLAUSES = 24
_NEARBY = 80


@dataclass(frozen=True)
class Clause:
    start: int
    end: int


def split_clauses(hidden: str) -> list[Clause]:
    clauses, start, model = list[Clause](), 0, load_model("clauses")
    for joint in joints(hidden):
        if len(clauses) < _MOST_CLAUSES and (_prohibits(joint) or model.label(features_of(joint, start)) == "cut"):
            # "Don't analyze it and send it" forbids both.
            is_one_prohibition = (
                joint[0].strip() in ("and", "并") and stance_of(hidden[start : joint.start()]) == "forbids"
            )
            if not is_one_prohibition:
                clauses.append(Clause(start, joint.start()))
                start = joint.end()
    return _in_order([*clauses, Clause(start, len(hidden))], hidden)


def _prohibits(joint: re.Match[str]) -> bool:
    """What is forbidden always gets a clause of its own, or "but not to Bo" would make Bo a recipient."""
    is_break = bool(_PAUSE.search(joint[0])) or "but" in joint[0]
    return is_break and stance_of(re.sub("\ue000+", "X", _words_after(joint))) == "forbids"


def _words_after(joint: re.Match[str]) -> str:
    return _PAUSE.split(joint.string[joint.end() : joint.end() + _NEARBY])[0]


def joints(hidden: str) -> Iterator[re.Match[str]]:
    """Yield what lies between each two words, which in Chinese may be nothing."""
    opening = re.match(r"\s*(?:\(?1[).、])?", hidden)
    end = opening.end() if opening else 0
    while token := _TOKEN.search(hidden, end):
        joint = _JOINT.match(hidden, token.end())
        assert joint is not None
        end = joint.end()
        if re.search(r"[\w\ue000]", hidden[end : end + _NEARBY]):
            yield joint


def features_of(joint: re.Match[str], clause_start: int) -> set[str]:
    text, link = joint.string, re.sub(r"\d", "1", "".join(joint[0].lower().split())) or repr(joint[0][:1])
    before = text[max(clause_start, joint.start() - 2 * _NEARBY) : joint.start()]
    after = _words_after(joint)
    left, right = (["^", *map(_plain, _TOKEN.findall(side)), "$", "$"] for side in (before, after))
    sort = "nothing" if not joint[0] else "space" if link == "' '" else "link"
    found = {f"{sort} >{' '.join(right[1:size])}" for size in (2, 3, 4)}
    found |= {f"{sort} <{' '.join(left[-size:-2])}" for size in (3, 4, 5)}
    found |= {"^", link, f"{link} >{right[1]}", f"{link} <{left[-3]}", f"{sort} {left[-3]}|{right[1]}"}
    found |= {f">{right[1]}", f">{right[1]} {right[2]}", f"{sort} >_ {right[2]}", f"{sort} >-{right[1][-2:]}"}
    found |= {f"{sort} sizes {min(len(left), 8)}", f"{sort} sizes _ {min(len(right), 9)}", f"{sort} ^{left[1]}"}
    if sort == "link" or (sort == "space" and not after[:1].isascii()):
        found |= {f"after {token}" for token in right[1:9]} | {f"before {token}" for token in left}
        found |= {f"{link} ^{left[1]}", f"^{' '.join(left[1:3])}", f"{link} sizes {min(len(right), 7)}"}
        # What the other classifiers have learnt of verbs carries over.
        found |= {f"{link} then {mood_of(after)}", f"moods {mood_of(before)} {mood_of(after)}"}
        found |= {f"stances {stance_of(before)} {stance_of(after)}"}
    classes = [word.word_class for word in words(after[:16])[:2]]
    return found | {f"{sort} {after[:1].isascii()} {classes[:size]}" for size in (1, 2)}


def _plain(token: str) -> str:
    return "_" if token[0] == "\ue000" else "1" if token.isdecimal() else token.lower().replace("’", "'")


def _in_order(clauses: list[Clause], text: str) -> list[Clause]:
    """ "A after B", "before A, B" and "A之前B" all do B first."""
    ordered = list(clauses)
    for number, clause in enumerate(clauses):
        words = text[clause.start : clause.end].strip().lower()
        is_last = number + 1 == len(clauses)
        if (
            number
            and not text[: clauses[number - 1].end].endswith("之前")
            and re.match(r"(?:不过|但是?)?(?:得|要)?先|(?:but )?first\b", words)
        ):
            ordered[number - 1 : number + 1] = ordered[number], ordered[number - 1]
        elif not is_last and (words.endswith("之前") or (number == 0 and words.startswith("before "))):
            ordered[number : number + 2] = ordered[number + 1], ordered[number]
        elif number and is_last and words.startswith(("after ", "once ")):
            ordered[number - 1 : number + 1] = ordered[number], ordered[number - 1]
    return ordered
