"""Notices that two texts which read alike are about different things. An embedding cannot."""

from functools import lru_cache
from itertools import pairwise

from mnemobus.actors.lib.language.lexicon import OPPOSITES, RELATIVES
from mnemobus.actors.lib.language.words import Word, content_words, words
from mnemobus.actors.lib.text.terms import fold, has_cjk

# "Who is my boss?" is answered by "I report to Dana", and "package manager" is nobody.
_TIES = frozenset(RELATIVES.values()) - {"boss"}


def relatives_in(text: str) -> dict[str, str]:
    """Return the ties that a text speaks of, such as "sister", each with its word there."""
    return {word.key: word.text for word in words(text) if word.key in _TIES}


def has_word(text: str, word: Word) -> bool:
    if has_cjk(word.text) and word.text in text:
        return True
    return word.key in _keys(text) or (len(word.key) > 3 and fold(word.text) in fold(text))


@lru_cache(maxsize=256)
def _keys(text: str) -> frozenset[str]:
    return frozenset(word.key for word in words(text))


def opposite_words(one: str, other: str) -> tuple[str, str] | None:
    """Return a word of each, such as "frontend" and "backend", if they exclude each other."""
    ours, theirs = _sides(one), _sides(other)
    for (group, side), word in ours.items():
        if (group, side) not in theirs:
            for (their_group, their_side), their_word in theirs.items():
                if group == their_group and (group, their_side) not in ours:
                    return word, their_word
    return None


def _sides(text: str) -> dict[tuple[int, int], str]:
    spelled = [word.text.lower() for word in words(text)]
    # 左 and 右 are fused with their nouns, as in 左眼.
    spelled += [word[0] for word in spelled if word[0] in "左右" and word != "左右"]
    return {OPPOSITES[word]: word for word in spelled if word in OPPOSITES}


def sibling_phrases(one: str, other: str) -> tuple[str, str] | None:
    """Return a phrase of each, such as "car insurance" and "home insurance", if they differ only in kind."""
    theirs = {head.key: (kind, head) for kind, head in _compounds(other) if not has_word(one, kind)}
    for kind, head in _compounds(one):
        if head.key in theirs and not has_word(other, kind):
            their_kind, their_head = theirs[head.key]
            return one[kind.start : head.end], other[their_kind.start : their_head.end]
    return None


def _compounds(text: str) -> list[tuple[Word, Word]]:
    """Return each pair of a noun and the word that narrows it. An acronym may stand for anything."""
    return [
        (kind, head)
        for kind, head in pairwise(content_words(text))
        if text[kind.end : head.start].strip() in ("", "的", "'s")
        and (kind.word_class in ("noun", "name") or (kind.word_class == "verb" and len(kind.text) > 1))
        and head.word_class in ("noun", "name")
        and not kind.text.isupper()
        and not kind.text.endswith(("ed", "ly"))
        and kind.text.lower() not in ("old", "new", "current")
    ]
