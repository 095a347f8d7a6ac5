"""The last stage's examples: near misses, paraphrases and casual typing, among a part of all the earlier ones."""

import random
import re
from collections.abc import Iterable, Iterator
from typing import get_args

from benchmarks.training import examples, plain_examples
from benchmarks.training.examples import Example, unmarked
from mnemobus.schemas.reader import MessageKind

_EMOJI = "🙏😅🎉🤔✨😭👍🔥💪🥹📌😂❤️🙃"


def carelessly(rng: random.Random, text: str) -> str:
    """Now and then, as it might be typed on a phone."""
    if rng.random() < 0.12:
        text = re.sub("['’]", "", text.lower()).rstrip(".。?？")
    return f"{text} {rng.choice(_EMOJI)}" if text and rng.random() < 0.04 else text


def _typed(rng: random.Random, given: Iterable[Example]) -> Iterator[Example]:
    return (Example(carelessly(rng, own.first), carelessly(rng, own.second), own.label) for own in given)


def _some(rng: random.Random, share: float, given: Iterable[Example]) -> list[Example]:
    return [example for example in given if rng.random() < share]


def answers(rng: random.Random, aside: bool) -> Iterator[Example]:
    given = [*_some(rng, 0.2, examples.answers(rng, aside)), *_some(rng, 0.4, plain_examples.answers(rng, aside))]
    for name in ("facts-attributes-en", "facts-attributes-zh", "facts-single"):
        given += examples.answers(rng, aside, name)
    for name in ("compounds-casual-en", "compounds-casual-zh") * 2:
        given += _some(rng, 0.8, examples.compounds(rng, aside, name))
    return _typed(rng, given)


def updates(rng: random.Random, aside: bool) -> Iterator[Example]:
    written = [*examples.cases("updates-rules", aside=aside), *examples.cases("updates-casual", aside=aside)]
    given = [*examples.related(rng, written), *_some(rng, 0.7, plain_examples.updates(rng, aside))]
    # Most of what follows a fact has nothing to do with it.
    said = [case["text"] for case in examples.written_messages(aside) if case["kind"] in ("statement", "rule")]
    given += [Example(unmarked(rng.choice(said))[0], unmarked(text)[0], plain_examples.UNRELATED) for text in said]
    return _typed(rng, given)


def messages(rng: random.Random, aside: bool) -> Iterator[Example]:
    given = _some(rng, 0.7, plain_examples.messages(rng, aside))
    for case in (case for name in examples.LATER_MESSAGES for case in examples.cases(name, aside=aside)):
        given.append(Example(case["text"], "", get_args(MessageKind).index(case["kind"])))
    return _typed(rng, given)
