"""Splits text into whole words, Chinese too, for the decisions that bigrams are too crude for."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from mnemobus.actors.lib.language.lexicon import RELATIVES
from mnemobus.actors.lib.text.stop_words import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS
from mnemobus.actors.lib.text.terms import CJK, fold, stem

WordClass = Literal["grammar", "number", "name", "noun", "verb", "other"]

_TOKEN = re.compile(rf"(?P<cjk>[{CJK}]+)|[^\W{CJK}]+(?:(?:['’._@/:+#-]|,(?=\d{{3}}))[^\W{CJK}]+)*")
_CLITIC = re.compile(r"['’](?:s|m|re|ve|ll|d)$", re.IGNORECASE)
_NUMBER_WORD = re.compile(
    r"(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|hundred|thousand|million|half|twice|dozen)$"
)
_HAN_NUMBER = re.compile(r"[零一二两三四五六七八九十百千万半]")
_GRAMMAR_TAGS = ("u", "p", "c", "y", "e", "r", "x", "d")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    key: str
    """Equal for the forms of one word."""
    start: int
    end: int
    word_class: WordClass
    """English words are not parsed: any that is no name, number or grammar counts as a noun."""


@lru_cache(maxsize=1024)
def words(text: str) -> tuple[Word, ...]:
    found: list[Word] = []
    for match in _TOKEN.finditer(text):
        if match["cjk"]:
            found += _chinese(match[0], match.start())
        else:
            before = text[max(0, match.start() - 4) : match.start()].rstrip(" \"'“(*-")
            found.append(_latin(match, opens_sentence=not before or before[-1] in ".!?\n"))
    return tuple(found)


def content_words(text: str) -> list[Word]:
    return [word for word in words(text) if word.word_class != "grammar"]


def _latin(match: re.Match[str], opens_sentence: bool) -> Word:
    text = _CLITIC.sub("", match[0])
    folded = fold(text)
    word_class: WordClass = "noun"
    if folded in ENGLISH_STOP_WORDS:
        word_class = "grammar"
    elif text[0].isdigit() or _NUMBER_WORD.match(folded):
        word_class = "number"
    elif folded not in RELATIVES and (not text[opens_sentence:].islower() or re.search(r"[\d_.]", text)):
        word_class = "name"
    return Word(text, RELATIVES.get(folded) or stem(folded), match.start(), match.end(), word_class)


def _chinese(run: str, start: int) -> list[Word]:
    # Imported late: its dictionary takes a fifth of a second to load.
    import rjieba

    found = []
    for text, tag in rjieba.tag(run):
        word_class: WordClass = "other"
        if text in RELATIVES:
            word_class = "noun"
        elif text in CHINESE_STOP_WORDS or tag.startswith(_GRAMMAR_TAGS):
            word_class = "grammar"
        elif tag.startswith("m") and _HAN_NUMBER.search(text):
            word_class = "number"
        elif tag.startswith(("nr", "ns", "nt", "nz")) and len(text) > 1:
            word_class = "name"
        elif tag.startswith(("n", "vn", "l", "j", "s", "i")):
            word_class = "noun"
        elif tag.startswith("v"):
            word_class = "verb"
        found.append(Word(text, RELATIVES.get(text, text), start, start + len(text), word_class))
        start += len(text)
    return found
