"""Makes the plainest kind of example from the templates in `data/attributes.jsonl`: one subject, attribute and value.

The written cases are nearly all hard ones, and by themselves teach the reader to doubt "I switched to Zed".
"""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, get_args

from benchmarks.training import examples
from benchmarks.training.examples import Example, unmarked
from mnemobus.schemas.reader import MessageKind

PEOPLE = [
    *(("my sister", "我姐"), ("my brother", "我弟"), ("my wife", "我老婆"), ("my husband", "我先生")),
    *(("my dad", "我爸"), ("Nadia", "娜迪亚"), ("Wang Lei", "王磊"), ("my colleague", "我同事")),
]
BRIEF_CORRECTIONS = {
    "en": [
        "No, I meant {V}",
        "sorry, {V}",
        "Actually it's {V}",
        "no, it's {V}",
        "Make that {V}",
        "typo, should be {V}",
    ],
    "zh": ["不对，是{V}", "说错了，{V}", "我是说{V}", "打错了，应该是{V}"],
}
UNRELATED, SUPERSEDES, RESTATES = range(3)


@dataclass(frozen=True)
class Topic:
    attribute: dict[str, Any]
    language: str
    subject: int | None
    """A place in its "things" or in PEOPLE. None is the user."""

    def say(self, rng: random.Random, *parts: str, value: str = "") -> str:
        return self.fill(rng.choice([text for part in parts for text in self.own[part]]), value, rng)

    @property
    def own(self) -> dict[str, list[str]]:
        return dict(self.attribute[self.language])

    def fill(self, template: str, value: str, rng: random.Random) -> str:
        is_chinese, things = self.language == "zh", self.own.get("things")
        name = "" if self.subject is None else things[self.subject] if things else PEOPLE[self.subject][is_chinese]
        if name:
            forms = {"I": name, "me": name, "my": f"{name}'s", "s": "s", "am": "is", "have": "has", "do": "does"}
        else:
            forms = {"I": "I", "me": "me", "my": "my", "s": "", "am": "am", "have": "have", "do": "do"}
        if is_chinese:
            forms = {"I": name or "我", "my": f"{name or '我'}的"}
        text = template.format(**forms, T=name, V=f"⟦{value}⟧")
        text = text[0].upper() + text[1:] if rng.random() < 0.8 else text
        return text + ".。"[is_chinese] * (rng.random() < 0.4 and bool(value))

    def about_another(self, rng: random.Random) -> "Topic | None":
        subjects = range(len(self.own["things"])) if "things" in self.own else [*[None] * 6, *range(len(PEOPLE))]
        has_subject = "things" in self.own or "{I}" in "".join(self.own["states"])
        other = rng.choice([subject for subject in subjects if subject != self.subject])
        return replace(self, subject=other) if has_subject else None


def topics(rng: random.Random, count: int) -> Iterator[tuple[Topic, Topic]]:
    """Yield a topic, and one of another attribute."""
    attributes = list(map(json.loads, (examples.DATA / "attributes.jsonl").read_text("utf-8").splitlines()))
    for _ in range(count):
        language, person = rng.choice(("en", "en", "zh")), rng.choice([*[None] * 16, *range(len(PEOPLE))])
        one, other = (
            Topic(own, language, rng.randrange(len(own["en"]["things"])) if "things" in own["en"] else person)
            for own in rng.choices(attributes, [1 + 2 * ("things" in own["en"]) for own in attributes], k=2)
        )
        # Where there is one, another attribute of the very same thing is the nearer miss.
        things = one.own.get("things")
        alike = [own for own in attributes if things and own[language].get("things") == things]
        if len(alike) > 1:
            other = replace(one, attribute=rng.choice(alike))
        if one.attribute is not other.attribute:
            yield one, other


def answers(rng: random.Random, aside: bool) -> Iterator[Example]:
    """With a part of the written cases, so that those are not unlearnt."""
    yield from (example for example in examples.answers_in_context(rng, aside) if aside or rng.random() < 0.5)
    for topic, other in topics(rng, 0 if aside else 2400):
        asked_in = rng.choice(("en", "zh")) if rng.random() < 0.3 else topic.language
        question, value = replace(topic, language=asked_in).say(rng, "questions"), rng.choice(topic.own["values"])
        near_misses = [topic.say(rng, "asides", value=value)]
        near_misses += [other.say(rng, "states", value=rng.choice(other.own["values"]))] * 2
        if stranger := topic.about_another(rng):
            near_misses += [stranger.say(rng, "states", "changes", value=value)] * 3
        yield Example(question, unmarked(topic.say(rng, "states", "changes", value=value))[0], 1)
        yield from (Example(question, unmarked(text)[0], 0) for text in dict.fromkeys(rng.sample(near_misses, 2)))


def updates(rng: random.Random, aside: bool) -> Iterator[Example]:
    yield from (example for example in examples.updates(rng, aside) if aside or rng.random() < 0.55)
    for topic, other in topics(rng, 0 if aside else 1500):
        old, new = rng.sample(topic.own["values"], 2)
        earlier, relation = topic.say(rng, "states", value=old), SUPERSEDES * topic.attribute["has_one_value"]
        yield Example(earlier, topic.say(rng, "changes", "changes", "states", value=new), relation)
        unrelated = [topic.say(rng, "asides", value=new)]
        unrelated.append(other.say(rng, "changes", value=rng.choice(other.own["values"])))
        if stranger := topic.about_another(rng):
            unrelated.append(stranger.say(rng, "changes", value=new))
        yield Example(unmarked(earlier)[0], unmarked(rng.choice(unrelated))[0], UNRELATED)
        if rng.random() < 0.15:
            yield Example(earlier, topic.fill(rng.choice(BRIEF_CORRECTIONS[topic.language]), new, rng), SUPERSEDES)
        elif rng.random() < 0.1:
            yield Example(unmarked(earlier)[0], unmarked(topic.say(rng, "states", value=old))[0], RESTATES)


def messages(rng: random.Random, aside: bool) -> Iterator[Example]:
    yield from (example for example in examples.messages(rng, aside) if aside or rng.random() < 0.75)
    if not aside:
        written = [case for part in (True, False) for case in examples.cases("messages-plain", aside=part)]
        yield from (Example(case["text"], "", get_args(MessageKind).index(case["kind"])) for case in written * 4)
        stated = [case["text"] for case in examples.cases("lookalikes", aside=False)]
        for topic, _ in topics(rng, 250):
            stated.append(unmarked(topic.say(rng, "states", "changes", value=rng.choice(topic.own["values"])))[0])
        yield from (Example(f"⟦{text}⟧", "", -1) for text in stated)
