"""The last stage's examples: near misses, paraphrases and casual typing, among a part of all the earlier ones."""

import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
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


def answers_last(rng: random.Random, aside: bool) -> Iterator[Example]:
    """Names that are said in passing, and questions that offer a choice."""
    yield from _some(rng, 0.14, answers(rng, aside))
    for _ in range(4):
        yield from _typed(rng, examples.answers(rng, aside, "facts-in-passing"))
    for topic, other in plain_examples.topics(rng, 0 if aside else 350):
        values = rng.sample(topic.own["values"], 2)
        choice = (" or " if topic.language == "en" else "还是").join(values)
        question = unmarked(topic.say(rng, "states", value=choice))[0].rstrip(".。") + "?"
        question = f"Do {question}" if re.match(r"(?i)(?:I|we) ", question) else question
        yield Example(question, unmarked(topic.say(rng, "states", value=rng.choice(values)))[0], 1)
        stranger = topic.about_another(rng) or other
        yield Example(question, unmarked(stranger.say(rng, "states", value=rng.choice(stranger.own["values"])))[0], 0)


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
    # An empty mark teaches that there is no subject, where no mark teaches nothing.
    recap = get_args(MessageKind).index("recap")
    given += [replace(own, first=f"{own.first}⟦⟧") for own in given if own.label == recap and "⟦" not in own.first]
    return _typed(rng, given)
