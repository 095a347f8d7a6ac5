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
    """Names that are said in passing, questions that offer a choice, and notes on something else entirely."""
    given = _some(rng, 0.14, answers(rng, aside))
    yield from given
    lists = [unmarked(case["text"])[0] for case in examples.written_messages(aside) if case["kind"] == "list"]
    for question in (*lists, *(example.first for example in given[::12])):
        yield Example(question, rng.choice(given).second, 0)
    for topic, _ in plain_examples.topics(rng, 0 if aside else 700):
        fact = topic.say(rng, "states", "changes", value=rng.choice(topic.own["values"]))
        yield Example(topic.say(rng, "questions"), unmarked(fact)[0], 1)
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
    given = [*examples.related(rng, written), *plain_examples.updates(rng, aside), *_pasts(rng, aside)]
    # Most of what follows a fact has nothing to do with it.
    said = [case["text"] for case in examples.written_messages(aside) if case["kind"] in ("statement", "rule")]
    rules = [case["text"] for case in examples.cases("prompts", aside=aside) if case["kind"].startswith("rule")]
    for texts, share in ((said, 0.5), (rules, 1.0)):
        pairs = (Example(unmarked(rng.choice(texts))[0], unmarked(text)[0], plain_examples.UNRELATED) for text in texts)
        given += _some(rng, share, pairs)
    return _typed(rng, given)


def _pasts(rng: random.Random, aside: bool) -> Iterator[Example]:
    """What once was so replaces nothing, though it is said later."""
    for topic, _ in plain_examples.topics(rng, 0 if aside else 900):
        now, then = (unmarked(topic.say(rng, "states", value=value))[0] for value in rng.sample(topic.own["values"], 2))
        past = re.sub(r"(?i)^(I|we) (?!am )", r"\1 used to ", then)
        past = re.sub("^(我们|我(?![的姐弟老先爸同]))", rf"\1{rng.choice(('以前', '原来', '之前', '小时候'))}", past)
        if past != then:
            yield Example(now, past, plain_examples.UNRELATED)


def messages(rng: random.Random, aside: bool) -> Iterator[Example]:
    given = _some(rng, 0.7, plain_examples.messages(rng, aside))
    for case in (case for name in examples.LATER_MESSAGES for case in examples.cases(name, aside=aside)):
        given.append(Example(case["text"], "", get_args(MessageKind).index(case["kind"])))
    # An empty mark teaches that there is no subject, where no mark teaches nothing.
    recap = get_args(MessageKind).index("recap")
    given += [replace(own, first=f"{own.first}⟦⟧") for own in given if own.label == recap and "⟦" not in own.first]
    return _typed(rng, given)
