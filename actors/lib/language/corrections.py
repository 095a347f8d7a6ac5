"""Decides whether a later statement makes an earlier one out of date.

Cosine alone cannot: "likes dark themes" is as near "likes light themes" as "likes dark chocolate".
"""

import math
import re

from mnemobus.actors.lib.language.contrasts import has_word, opposite_words, relatives_in, sibling_phrases
from mnemobus.actors.lib.language.sentences import sentences
from mnemobus.actors.lib.language.values import values_in
from mnemobus.actors.lib.language.words import Word, content_words
from mnemobus.actors.lib.text.terms import has_cjk

_WEIGHTS = {
    "bias": -4.8,
    "cosine": 5.1,
    "changes": 2.2,
    "adds": -2.6,
    "many_valued": -3.0,
    "same_attribute": 2.5,
    "other_person": -1.5,
    "new_subject": -1.6,
    "same_frame": 2.2,
    "shared": 2.7,
    "unconnected": -1.2,
    "new_value": 0.6,
    "new_name": 0.5,
    "value_unmet": -1.5,
    "cross_language": -1.5,
    "present": 0.2,
    "flips": 0.3,
}
"""A logistic model, fitted on benchmarks/cases/corrections-tuning.jsonl."""
SURE = 0.7
"""Above these log odds the earlier record is marked as replaced."""
POSSIBLE = -2.8
"""Above these, the later one goes first when both fit a question, and both are given.

Low, because a stale answer first misleads more than a related one does.
"""
_UNKNOWN_COSINE = 0.45
_ALIKE_COSINE = 0.35


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_CHANGE = _pattern(
    r"\b(?:mov(?:ed?|ing)|relocated|switch\w*|chang(?:ed|ing)|swapped|replaced|renamed|migrated|transferred|converted"
    r"|(?:up|down)graded?|updated|bumped|raised|lowered|increased|reduced|doubled|halved|cut|dropped|extended|shortened"
    r"|pushed|postponed|rescheduled|delayed|cancell?ed|sold|quit|stopped|gave up|left|resigned|retired|promoted|handed"
    r"|took over|graduated|married|divorced|broke up|fixed|closed|removed|instead|again|no longer|any ?more|no more"
    r"|correction|scratch that|i meant?|mistyped|typo|my mistake|was wrong|went (?:up|down)|(?:up|down) to)\b"
    r"|改|换|搬|迁|挪|调[成到整为]|升[到级职]|涨|降[到价]|减[到少]|[加增瘦长]到|延[期后到长]|推迟|提前|取消|更名|更新|变[成为]"
    r"|离职|辞|跳槽|入职|退[了休掉订]|戒|卖[了掉]|停[了用掉]|关[掉了闭]|修[好复]|毕业|[离结]婚|分手|出院|转[到去岗学]|接手"
    r"|不再|不[^，。]{1,6}了|[说记写打]错|更正|不对|不是.{1,12}是|别.{1,6}了"
)
_PRESENT = _pattern(
    r"\b(?:now|nowadays|these days|currently|actually|from now|just|started|today|this (?:morning|week|month)|new)\b"
    r"|现在|如今|目前|其实|已经|以后|最[后终]|今天|了\W*$"
)
_ADDITION = _pattern(
    r"\b(?:also|too|as well|another|still|second|in addition|besides)\b|也|又|还(?![没是])|另外|兼|倒是|新[加开办]"
)
_NEGATION = _pattern(r"\b(?:not|no|never|cannot)\b|n't\b|[不没别]")
_MANY_VALUED = _pattern(
    r"\b(?:likes?|loves?|enjoys?|hates?|visited|went|been|speaks?|knows?|plays?|read|watched|met|bought|allergic"
    r"|learning|ha(?:ve|s) an?|owns?|wants?|can|tried|ran|wrote|added)\b|(?<!最)喜欢|(?<!最)爱|讨厌|[去看学]过"
    r"|过敏|我会|有一?[只张台本]"
)
_SINGLE_VALUED = [
    _pattern(text)
    for text in (
        r"\b(?:live[sd]?|living|based|reside|settl\w+|relocat\w+|moved) (?:\w+ )?(?:in|to|into)\b|住在?"
        r"|搬[到去家]|定居",
        r"\b(?:work(?:s|ing)? (?:at|for)|job at|joined|started at|employed|hired)\b|在.{1,8}(?:工作|上班)|入职|跳槽",
        r"\b(?:my name|call me|i go by)\b|我叫|叫我|我的名字",
        r"\b(?:i drive|my car|new car)\b|我开的?|我的车|换车",
        r"\b(?:years old|i turned|my age)\b|我.{0,6}岁",
        r"\b(?:single|married|engaged|divorced|dating)\b|单身|[结订离]婚",
        r"\bprefer|偏好|更喜欢",
    )
]
_NEXT_CLAIM = _pattern(r",? (?:and|but) (?=(?:i|we|my|our|the|live|work)\b)|[;；] ?|，(?=我|住|在|[喜爱])")
_COMPARED_SHAPES = ("clock", "day", "money", "duration", "number", "colour")
_SUBJECT_WORDS = 3


def claims_in(text: str) -> list[str]:
    """Split a statement into the parts that could each be corrected alone."""
    return [claim for sentence in sentences(text) for claim in _NEXT_CLAIM.split(sentence) if claim] or [text]


def announces_change(text: str) -> bool:
    """A quick test for the plainest corrections, such as "I moved to Berlin"."""
    return bool(_CHANGE.search(text)) and any(pattern.search(text) for pattern in _SINGLE_VALUED)


def is_worth_weighing(later: str, cosine: float | None) -> bool:
    """A quick test before `confidence`: with no word of change, a correction reads much like the original."""
    return cosine is None or cosine > _ALIKE_COSINE or bool(_CHANGE.search(later) or _PRESENT.search(later))


def confidence(earlier: str, later: str, cosine: float | None) -> float:
    """Return the log odds that `later` replaces `earlier`."""
    if are_about_different_things(earlier, later):
        return -math.inf
    found = evidence(earlier, later, _UNKNOWN_COSINE if cosine is None else cosine)
    return sum(_WEIGHTS[name] * value for name, value in found.items())


def are_about_different_things(earlier: str, later: str) -> bool:
    ours, theirs = relatives_in(earlier).keys(), relatives_in(later).keys()
    old, new = _plain_words(earlier)[:_SUBJECT_WORDS], _plain_words(later)[:_SUBJECT_WORDS]
    if not old or not new or (ours and theirs and ours.isdisjoint(theirs)):
        return True
    if new[0].key in theirs and not ours and not _CHANGE.search(later):
        return True
    # Only in the subject: "from the morning to the afternoon" is a change of value.
    subjects = earlier[: old[-1].end], later[: new[-1].end]
    opposites = opposite_words(*subjects)
    return bool(
        (old[0].key != new[0].key and sibling_phrases(*subjects)) or (opposites and not values_in(opposites[0], "time"))
    )


def evidence(earlier: str, later: str, cosine: float) -> dict[str, float]:
    old, new = _plain_words(earlier), _plain_words(later)
    shared = [word for word in old if _echoes(later, word)]
    changes = bool(_CHANGE.search(later))
    same_attribute = any(pattern.search(earlier) and pattern.search(later) for pattern in _SINGLE_VALUED)
    old_names, new_names = (set(values_in(text, "name")) for text in (earlier, later))
    return {
        "bias": 1.0,
        "cosine": cosine,
        "changes": changes,
        "present": bool(_PRESENT.search(later)),
        "adds": bool(_ADDITION.search(later)),
        "flips": bool(_NEGATION.search(earlier)) != bool(_NEGATION.search(later)),
        "many_valued": bool(_MANY_VALUED.search(earlier)) and not changes,
        "same_attribute": same_attribute,
        "other_person": relatives_in(earlier).keys() != relatives_in(later).keys(),
        "new_subject": bool(new and shared) and old[0] not in shared and not _echoes(earlier, new[0]),
        "same_frame": _has_same_frame(earlier, later),
        "shared": len(shared) / max(len(old), 1),
        "unconnected": not shared and not same_attribute,
        "new_value": _has_new_value(earlier, later),
        "new_name": bool(old_names and new_names - old_names),
        "value_unmet": bool(old_names or values_in(earlier, "number"))
        and not (new_names or values_in(later, "digits") or values_in(later, "time")),
        "cross_language": has_cjk(earlier) != has_cjk(later),
    }


def _echoes(text: str, word: Word) -> bool:
    # The segmenter often fuses a verb with its object, as in 喝咖啡.
    return has_word(text, word) or (len(word.text) > 2 and has_cjk(word.text) and word.text[-2:] in text)


def _plain_words(text: str) -> list[Word]:
    """Return the content words, less those that only announce a change."""
    announcing = [match.span() for pattern in (_CHANGE, _PRESENT) for match in pattern.finditer(text)]
    found = content_words(text)
    return [word for word in found if not any(start == word.start for start, _ in announcing)] or found


def _has_new_value(earlier: str, later: str) -> bool:
    """Tell whether both give a value of one shape, such as a date, and the later gives another."""
    for shape in _COMPARED_SHAPES:
        old, new = (set(values_in(text, shape)) for text in (earlier, later))
        if old and new - old and (old - new or _CHANGE.search(later)):
            return True
    return False


def _has_same_frame(earlier: str, later: str) -> bool:
    """Tell whether the two are one sentence with one stretch exchanged, and that a value, not the subject."""
    old, new = _plain_words(earlier), _plain_words(later)
    start = 0
    while start < min(len(old), len(new)) and old[start].key == new[start].key:
        start += 1
    while len(old) > start < len(new) and old[-1].key == new[-1].key:
        old, new = old[:-1], new[:-1]
    gone, come = old[start:], new[start:]
    if not start or not gone or not come:
        return False
    return len(gone) == len(come) == 1 or all(word.word_class in ("name", "number") for word in (*gone, *come))
