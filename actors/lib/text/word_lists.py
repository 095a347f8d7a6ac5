"""Reads lists of words and phrases that are written as one string."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def phrases(text: str) -> tuple[str, ...]:
    """Split a block of examples, which end at a bar or with their line."""
    return tuple(phrase.strip() for line in text.strip().splitlines() for phrase in line.split(" | "))


def by_first_word(groups: str) -> dict[str, str]:
    """Map each word to the first of its group. Groups end at semicolons."""
    return {word: group.split()[0] for group in groups.split(";") for word in group.split()}


def keywords(text: str) -> tuple[str, ...]:
    return tuple(text.split())
