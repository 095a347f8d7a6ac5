"""Fits the classifiers that go by words alone, and writes them where they are loaded.

uv run -m benchmarks.training.word_models
"""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from benchmarks.training import examples
from mnemobus.actors.lib.language import sentences, stance
from mnemobus.actors.lib.language.words import content_words, words
from mnemobus.actors.lib.reader import client
from mnemobus.actors.lib.reader.interpretation import QUESTION_KINDS
from mnemobus.actors.lib.text.ngram_model import NgramModel, ngrams

SEED, EPOCHS, RATE, DROPPED = 17, 25, 0.25, 0.25
STATEMENT_BIAS = 1.0
MOODS = {
    **dict.fromkeys([*QUESTION_KINDS, "todo_list", "help"], "question"),
    **dict.fromkeys(["request", "forget", "todo"], "instruction"),
    **dict.fromkeys(["small_talk", "complaint"], "chatter"),
}


def stances(aside: bool) -> list[tuple[str, str]]:
    return [(case["text"], case["stance"]) for case in examples.cases("stances", aside=aside)]


def moods(aside: bool) -> list[tuple[str, str]]:
    """Bare keywords are left out, since only the reader can tell them from a terse note."""
    labelled = [
        (case["text"], MOODS.get(case["kind"], "statement")) for case in examples.cases("messages", aside=aside)
    ]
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


def fit(labelled: Sequence[tuple[str, str]]) -> NgramModel:
    """Logistic regression by AdaGrad. Some features are dropped at each step, so that no one is leant on."""
    labels, rng = sorted({label for _, label in labelled}), np.random.default_rng(SEED)
    counts = Counter(feature for text, _ in labelled for feature in ngrams(text))
    places = {feature: place for place, feature in enumerate(sorted(name for name in counts if counts[name] > 1))}
    rows = [np.array(sorted(places[feature] for feature in ngrams(text) & places.keys())) for text, _ in labelled]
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
        {name: tuple(steps[at].tolist()) for name, at in places.items() if np.ptp(steps[at]) > 2 or name == "^"},
    )


if __name__ == "__main__":
    for path, cases in ((stance.MODEL, stances), (sentences.MODEL, moods), (client.TRAITS_MODEL, traits)):
        model = fit(cases(False))
        path.write_bytes(msgspec.json.encode(model) + b"\n")
        print(f"{path.name}: {np.mean([model.label_of(text) == label for text, label in cases(True)]):.3f} right")
