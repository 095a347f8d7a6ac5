"""Makes each adapter's training examples from the model-written cases in `data`."""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from mnemobus.actors.lib.reader.evidence import in_context
from mnemobus.schemas.reader import MessageKind, PromptKind, Relation

DATA = Path(__file__).with_name("data")
LATER_MESSAGES = ("messages-more", "messages-casual-en", "messages-casual-zh")
KEPT_ASIDE = 12
"""One case in this many is not trained on. It calibrates, and shows how training goes."""


@dataclass(frozen=True)
class Example:
    """Its texts may have spans marked ⟦like this⟧."""

    first: str
    second: str
    label: int


def unmarked(text: str) -> tuple[str, list[tuple[int, int]]]:
    marks = enumerate(re.finditer("⟦.*?⟧", text))
    return re.sub("[⟦⟧]", "", text), [(mark.start() - 2 * count, mark.end() - 2 * count - 2) for count, mark in marks]


def cases(name: str, *, aside: bool) -> list[Any]:
    lines = (DATA / f"{name}.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for number, line in enumerate(lines) if (number % KEPT_ASIDE == 0) == aside]


def written_messages(aside: bool) -> list[Any]:
    return [case for name in ("messages", *LATER_MESSAGES) for case in cases(name, aside=aside)]


def questions_of(cluster: dict[str, Any]) -> Iterator[tuple[str, list[int]]]:
    """Yield each question with the facts that answer it. A follow-up comes after the exchange that it follows."""
    yield from cluster["questions"]
    for earlier, answer, follow_up, answering in cluster.get("follow_ups", ()):
        yield f"{earlier} → {cluster['facts'][answer]} → {follow_up}", answering


def answers(rng: random.Random, aside: bool, name: str = "facts") -> Iterator[Example]:
    clusters = cases(name, aside=aside)
    for number, cluster in enumerate(clusters):
        facts = cluster["facts"]
        for question, answering in questions_of(cluster):
            question = question.rstrip("?？") if rng.random() < 0.2 else question
            others = [fact for place, fact in enumerate(facts) if place not in answering]
            # The fact that shares most with the question is the near miss. Of the rest, some are enough.
            others.sort(key=lambda fact: -len(_grams(fact) & _grams(question)))
            chosen = [(facts[place], 1) for place in answering]
            chosen += [(fact, 0) for place, fact in enumerate(others) if not place or rng.random() < 0.45]
            # The clusters around it are on the same subject, as the rest of a real memory is.
            near = [fact for other in clusters[max(0, number - 25) : number] for fact in other["facts"]]
            if near and not answering and rng.random() < 0.5:
                chosen.append((max(near, key=lambda fact: len(_grams(fact) & _grams(question))), 0))
            for fact, label in chosen:
                if others and fact not in others[-1:] and rng.random() < 0.08:
                    fact = rng.choice(("，", ", ", " ", "; ")).join(rng.sample([fact, others[-1]], 2))
                yield Example(question, fact, label)


def answers_in_context(rng: random.Random, aside: bool) -> Iterator[Example]:
    """Facts that lean on their message's first one, and harder near misses, among some of the earlier examples."""
    yield from (example for example in answers(rng, aside) if rng.random() < 0.13)
    yield from answers(rng, aside, "facts-harder")
    yield from compounds(rng, aside, "compounds")


def compounds(rng: random.Random, aside: bool, name: str) -> Iterator[Example]:
    for message in cases(name, aside=aside):
        first, *others = facts = message["facts"]
        for question, answering in questions_of(message):
            for place, text in enumerate([first, *(in_context(first, fact) for fact in others)]):
                if place in answering or rng.random() < 0.6:
                    yield Example(question, text, place in answering)
            if rng.random() < 0.2 and others:
                yield Example(question, ", ".join(facts), bool(answering))


def _grams(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]{3,5}|[\u4e00-\u9fff]", text.lower()))


def updates(rng: random.Random, aside: bool) -> Iterator[Example]:
    yield from related(rng, [*cases("updates", aside=aside), *cases("updates-harder", aside=aside)])
    for cluster in cases("facts", aside=aside)[::2]:
        yield Example(*rng.sample(cluster["facts"], 2), 0)


def related(rng: random.Random, given: list[Any]) -> Iterator[Example]:
    for number, case in enumerate(given):
        # Any change at all must not pass for a change to this.
        if rng.random() < 0.4:
            yield Example(unmarked(case["earlier"])[0], unmarked(given[number - 1]["supersedes"][0])[0], 0)
        for relation in get_args(Relation):
            for later in case.get(relation, ()):
                earlier = case["earlier"] if "⟦" in later else unmarked(case["earlier"])[0]
                yield Example(earlier, later, get_args(Relation).index(relation))


def messages(rng: random.Random, aside: bool) -> Iterator[Example]:
    """The other cases' facts and questions are messages too."""
    labelled = [(case["kind"], case["text"]) for case in cases("messages", aside=aside)]
    for cluster in cases("facts", aside=aside):
        labelled += [("follow_up", follow_up[2]) for follow_up in cluster.get("follow_ups", ()) if rng.random() < 0.25]
        single = [question for question, answering in cluster["questions"] if len(answering) == 1]
        labelled += [("question", question) for question in rng.sample(single, min(1, len(single)))]
        labelled += [("any statement", f"⟦{rng.choice(cluster['facts'])}⟧")] * (rng.random() < 0.6)
    for case in cases("updates", aside=aside):
        labelled += [("any statement", f"⟦{unmarked(case['supersedes'][0])[0]}⟧")] * (rng.random() < 0.25)
        labelled += [("correction", unmarked(case["supersedes"][-1])[0])] * (rng.random() < 0.15)
    routed = map(json.loads, (DATA.parents[1] / "cases" / "skills-tuning.jsonl").read_text("utf-8").splitlines())
    requests = [case["text"] for case in routed if set(case["steps"]) - {"remember", "recall"}]
    labelled += [("request", text) for text in requests if not aside and rng.random() < 0.4]
    for kind, text in labelled:
        text = text.rstrip(".。?？") if rng.random() < 0.2 else text
        text = text.lower() if rng.random() < 0.15 else text
        yield Example(text, "", -1 if kind == "any statement" else get_args(MessageKind).index(kind))


def prompts(rng: random.Random, aside: bool) -> Iterator[Example]:
    for case in cases("prompts", aside=aside):
        text = case["text"].rstrip(".。")
        text += ".。"[not text.isascii()] * (rng.random() < 0.5 and text[-1].isalnum())
        text = text[0].swapcase() + text[1:] if rng.random() < 0.2 else text
        yield Example(text, "", get_args(PromptKind).index(case["kind"]))


def bears(rng: random.Random, aside: bool) -> Iterator[Example]:
    tasks = [case["text"] for case in cases("prompts", aside=aside) if case["kind"] == "task"]
    for name in ("bearing-en", "bearing-zh"):
        matters = cases(name, aside=aside)
        for matter in matters:
            passages = [*matter["passages"], " ".join(matter["passages"])]
            for prompt in matter["bears"]:
                yield from (
                    Example(prompt, passage, 1)
                    for passage in rng.sample(sorted({*passages}), 1 + (len({*passages}) > 1 and rng.random() < 0.3))
                )
            yield from (Example(prompt, rng.choice(passages), 0) for prompt in matter["unrelated"])
            # What a search would bring up in a memory that has nothing on the prompt.
            for prompt in (*rng.sample(matter["bears"], 2), rng.choice(tasks)):
                others = [
                    other["passages"][-1 if rng.random() < 0.5 else 0]
                    for other in rng.sample(matters, min(len(matters), 30))
                    if other is not matter
                ]
                yield Example(prompt, max(others, key=lambda text: len(_grams(text) & _grams(prompt))), 0)
