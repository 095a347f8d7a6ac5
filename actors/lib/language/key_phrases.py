"""Key phrases: the runs of nouns that a conversation keeps coming back to."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from mnemobus.actors.lib.language.values import values_in
from mnemobus.actors.lib.language.words import Word, words
from mnemobus.actors.lib.text.terms import has_cjk, terms
from mnemobus.actors.lib.text.word_lists import word_set

_INTRODUCERS = word_set("the a an my our your their his her its this that of for on about with in some")
_VAGUE = word_set(
    """thing things stuff way lot bit one first last next new good great big small few little right sure time day week
    month year today tomorrow yesterday morning night moment minute hour people idea problem question help kind
    like just still need want make get got go going use used take keep let put see look know think try work set start
    say come give tell find yes yeah ok okay thanks fine well back two probably maybe usually actually already best
    问题 东西 事情 时候 时间 地方 情况 方式 方法 办法 建议 感觉 有点 一点 大家 需要 可能 方面 部分 意思 样子 小时
    分钟"""
)
_LONGEST_PHRASE = 3


def phrases_in(text: str) -> Iterator[str]:
    """Yield noun phrases as they are written. English has no tagger here, so its grammar words mark them."""
    run: list[Word] = []
    is_introduced = False
    for word in words(text[:4000]):
        joins = bool(run) and not text[run[-1].end : word.start].strip(" ")
        # A Chinese verb names a thing after a noun, as in 数据迁移, or before 的 or 是.
        acts_as_noun = (
            word.word_class == "verb"
            and len(word.text) > 1
            and (joins or text[word.end : word.end + 1] in ("的", "是"))
        )
        is_part = (acts_as_noun or word.word_class in ("noun", "name")) and _is_specific(word)
        if run and not (joins and is_part):
            yield from _phrase(text, run, is_introduced)
            run, is_introduced = [], False
        if is_part and (run or not word.text.lower().endswith("ly")):
            run.append(word)
        else:
            is_introduced = word.text.lower() in _INTRODUCERS or (is_introduced and word.text.lower() in _VAGUE)
    yield from _phrase(text, run, is_introduced)


def _phrase(text: str, run: list[Word], is_introduced: bool) -> list[str]:
    phrase = text[run[0].start : run[:_LONGEST_PHRASE][-1].end] if run else ""
    return [phrase] if len(phrase) > 1 and (is_introduced or has_cjk(phrase) or run[0].word_class == "name") else []


def _is_specific(word: Word) -> bool:
    return (
        word.text.lower() not in _VAGUE
        and not re.search(r"[a-z]{3}ed$|n't$", word.text)
        and not values_in(word.text, "day")
    )


def best_phrases(weights: Mapping[str, float], count: int) -> list[str]:
    """Return the leading phrases. One gains from the others that share its words, and none repeats another."""
    parts = {phrase: frozenset(terms(phrase)) for phrase in weights}
    frequency: Counter[str] = Counter()
    for phrase, weight in weights.items():
        frequency.update(dict.fromkeys(parts[phrase], weight))

    def score(phrase: str) -> float:
        own = [term for term in parts[phrase] if len(term) > 1] or list(parts[phrase])
        is_compound = len(own) > 1
        return (weights[phrase] + sum(frequency[term] for term in own) / max(len(own), 1)) * (
            1.4 if is_compound else 1.0
        )

    chosen: list[str] = []
    for phrase in sorted(filter(parts.get, weights), key=score, reverse=True):
        if all(2 * len(parts[phrase] & parts[other]) <= min(len(parts[phrase]), len(parts[other])) for other in chosen):
            chosen.append(phrase)
    return chosen[:count]
