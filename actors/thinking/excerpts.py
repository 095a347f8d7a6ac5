"""Shortens a passage to the sentences that bear on a question."""

from mnemobus.actors.lib.language.sentences import sentences
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.lib.text.tokens import estimate_tokens

_SHORT_TOKENS = 120
_BEFORE, _AFTER = 1, 2
"""An answer more often follows the question's words than leads them."""


def trim_passage(text: str, question: str) -> str:
    """Return, word for word, the fewest sentences that have every word shared with the question, and their neighbours.

    A passage that is short, or that shares at most half of the question's words, stays whole.
    """
    wanted, pieces = set(terms(question)), sentences(text)
    shared = [wanted.intersection(terms(sentence)) for sentence in pieces]
    all_shared = set().union(*shared)
    if estimate_tokens(text) <= _SHORT_TOKENS or 2 * len(all_shared) <= len(wanted):
        return text
    latest, stretches = dict[str, int](), list[tuple[int, int]]()
    for number, words in enumerate(shared):
        latest |= dict.fromkeys(words, number)
        if len(latest) == len(all_shared):
            stretches.append((min(latest.values()), number))
    first, last = min(stretches, key=lambda stretch: stretch[1] - stretch[0])
    starts, offset = [], 0
    for sentence in pieces:
        # By its words, since a sentence that ends in an abbreviation was joined to the next with a space.
        starts.append(text.index(sentence.split()[0], offset))
        for word in sentence.split():
            offset = text.index(word, offset) + len(word)
    end = starts[last + _AFTER + 1] if last + _AFTER + 1 < len(starts) else len(text)
    return text[starts[max(first - _BEFORE, 0)] : end].strip()
