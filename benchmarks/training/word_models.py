"""Fits the classifiers that go by words alone, and writes them where they are loaded.

uv run -m benchmarks.training.word_models [NAME ...]
"""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from itertools import accumulate

import msgspec
import numpy as np

from benchmarks.training import examples
from mnemobus.actors.lib.language.dictation import mask_entities
from mnemobus.actors.lib.language.entities import find_entities
from mnemobus.actors.lib.language.words import content_words, words
from mnemobus.actors.lib.reader import client
from mnemobus.actors.lib.reader.interpretation import QUESTION_KINDS
from mnemobus.actors.lib.text.ngram_model import CLASSIFIERS, NgramModel, ngrams
from mnemobus.actors.skills.planning.clauses import features_of, joints

SEED, EPOCHS, RATE, DROPPED = 17, 25, 0.25, 0.25
STATEMENT_BIAS = 1.0
LEAST_SPREAD = {"kinds": 12, "mood": 4}
"""A feature whose weights differ by no more tenths is left out, which keeps the larger models small."""
MOODS = {
    **dict.fromkeys([*QUESTION_KINDS, "todo_list", "help"], "question"),
    **dict.fromkeys(["request", "forget", "todo"], "instruction"),
    **dict.fromkeys(["small_talk", "complaint"], "chatter"),
}


def stances(aside: bool) -> list[tuple[str, str]]:
    return [(case["text"], case["stance"]) for case in examples.cases("stances", aside=aside)]


def moods(aside: bool) -> list[tuple[str, str]]:
    """Bare keywords are left out, since only the reader can tell them from a terse note."""
    labelled = [(case["text"], MOODS.get(case["kind"], "statement")) for case in examples.written_messages(aside)]
    labelled += [(case["text"], "statement") for case in examples.cases("lookalikes", aside=aside)]
    for cluster in examples.cases("facts", aside=aside):
        labelled += [(fact, "statement") for fact in cluster["facts"]]
        labelled += [(text.rstrip("?？"), "question") for text, _ in cluster["questions"][::3]]
    plain = [(examples.unmarked(text)[0], mood) for text, mood in labelled]
    return [(text, mood) for text, mood in plain if mood != "question" or len(words(text)) > len(content_words(text))]


def traits(aside: bool) -> list[tuple[str, str]]:
    given = [case for name in ("messages", "messages-plain", "traits") for case in examples.cases(name, aside=aside)]
    stated = [case for case in given if case["kind"] in (*client.TRAITS, "preference", "other")]
    return [
        (examples.unmarked(case["text"])[0], case["kind"] if case["kind"] in client.TRAITS else "other")
        for case in stated
    ]


def fit(labelled: Sequence[tuple[set[str], str]], least_spread: int = 2) -> NgramModel:
    """Logistic regression by AdaGrad. Some features are dropped at each step, so that no one is leant on."""
    labels, rng = sorted({label for _, label in labelled}), np.random.default_rng(SEED)
    counts = Counter(feature for features, _ in labelled for feature in features)
    places = {feature: place for place, feature in enumerate(sorted(name for name in counts if counts[name] > 1))}
    rows = [np.array(sorted(places[feature] for feature in features & places.keys())) for features, _ in labelled]
    weights, squares = np.zeros((len(places), len(labels))), np.full((len(places), len(labels)), 0.1)
    for number in (number for _ in range(EPOCHS) for number in rng.permutation(len(rows))):
        row = rows[number][rng.random(len(rows[number])) > DROPPED]
        odds = np.exp(weights[row].sum(axis=0))
        slope = odds / odds.sum() - np.eye(len(labels))[labels.index(labelled[number][1])]
        squares[row] += slope**2
        weights[row] -= RATE * slope / np.sqrt(squares[row])
    # A statement that is taken for anything else is never given as an answer.
    weights[places["^"]] += [STATEMENT_BIAS * (label == "statement") for label in labels]
    steps = np.rint(10 * weights).astype(int)
    return NgramModel(
        tuple(labels),
        {
            name: tuple(steps[at].tolist())
            for name, at in places.items()
            if np.ptp(steps[at]) > least_spread or name == "^"
        },
    )


def clauses(aside: bool) -> list[tuple[set[str], str]]:
    """Each line has a ‖ where a clause ends."""
    texts = [(examples.DATA / f"{name}.txt").read_text("utf-8") for name in ("clauses", "clauses-built-in")]
    labelled = []
    for number, line in enumerate("".join(texts).splitlines()):
        if (number % examples.KEPT_ASIDE == 0) == aside:
            text, start = line.replace("‖", ""), 0
            cuts = list(accumulate(map(len, line.split("‖")[:-1])))
            for joint in joints(mask_entities(text, find_entities(text, date(2026, 1, 1), lambda _: False))):
                is_cut = any(joint.start() <= cut <= joint.end() for cut in cuts)
                labelled.append((features_of(joint, start), "cut" if is_cut else "joined"))
                start = joint.end() if is_cut else start
    return labelled


def of_kinds(name: str, aside: bool) -> list[tuple[str, str]]:
    return [(case["text"], case["kind"]) for case in examples.cases(name, aside=aside)]


def kinds(aside: bool) -> list[tuple[str, str]]:
    given = [(examples.unmarked(case["text"])[0], case["kind"]) for case in examples.written_messages(aside)]
    return [(text, "statement" if kind in client.STATEMENT_KINDS else kind) for text, kind in given]


def by_words(texts: Callable[[bool], list[tuple[str, str]]]) -> Callable[[bool], list[tuple[set[str], str]]]:
    return lambda aside: [(ngrams(text), label) for text, label in texts(aside)]


MODELS = {
    "stance": by_words(stances),
    "mood": by_words(moods),
    "traits": by_words(traits),
    "kinds": by_words(kinds),
    "clauses": clauses,
    **{
        name: by_words(partial(of_kinds, name))
        for name in ("feedback", "query-types", "actions", "decisions", "leanings", "repairs")
    },
}

if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        model = fit(MODELS[name](False), LEAST_SPREAD.get(name, 2))
        (CLASSIFIERS / f"{name}.json").write_bytes(msgspec.json.encode(model) + b"\n")
        outcomes = Counter((label, model.label(features) == label) for features, label in MODELS[name](True))
        shares = (
            f"{label} {outcomes[label, True]} of {outcomes[label, True] + outcomes[label, False]}"
            for label in model.labels
        )
        print(f"{name}, right among those kept aside: {', '.join(shares)}")
