"""Question-answering sets in SQuAD's format, as a folder of documents with half of their paragraphs left out."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from tests.support.installation import DATA

FILES = {
    "squad": "squad2/dev-v2.0.json",
    "drcd-dev": "drcd/DRCD_dev.json",
    "drcd-test": "drcd/DRCD_test.json",
    "cmrc": "cmrc2018/cmrc2018_trial.json",
    "xquad-en": "xquad/xquad.en.json",
    "xquad-zh": "xquad/xquad.zh.json",
}


@dataclass(frozen=True)
class Question:
    text: str
    answers: tuple[str, ...]
    """Empty if its paragraph is left out."""


def write_documents(name: str, articles: slice, folder: Path, count: int, asked_in: str = "") -> list[Question]:
    """Write every second paragraph as a file. Return `count` questions on those, and as many on the others."""
    names = (name, asked_in or name)
    written, asked = (json.loads((DATA / FILES[own]).read_bytes())["data"][articles] for own in names)
    paragraphs = [
        pair
        for article, translated in zip(written, asked, strict=True)
        for pair in zip(article["paragraphs"], translated["paragraphs"], strict=True)
    ]
    folder.mkdir(parents=True)
    held, left_out = [], []
    for number, (paragraph, translated) in enumerate(paragraphs):
        if number % 2 == 0:
            (folder / f"{number}.txt").write_text(paragraph["context"], encoding="utf-8")
        for own, question in zip(paragraph["qas"], translated["qas"], strict=True):
            if answers := tuple(str(answer["text"]) for answer in own["answers"]):
                (left_out if number % 2 else held).append(Question(question["question"], answers * (1 - number % 2)))
    rng = random.Random(1)
    return [*rng.sample(held, min(count, len(held))), *rng.sample(left_out, min(count, len(left_out)))]
