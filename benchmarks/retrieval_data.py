"""The public sets for document search, each as files and as queries with their relevant files."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tests.support.installation import DATA


@dataclass(frozen=True)
class RetrievalSet:
    files: dict[str, str]
    queries: list[tuple[str, set[str]]]


def ndcg_at_10(ranked: Sequence[str], relevant: set[str]) -> float:
    """A file counts once, at its first hit."""
    gain = sum(
        1 / math.log2(place + 2) for place, name in enumerate(list(dict.fromkeys(ranked))[:10]) if name in relevant
    )
    return gain / sum(1 / math.log2(place + 2) for place in range(min(10, len(relevant))))


def cranfield() -> RetrievalSet:
    folder = DATA / "cranfield"
    documents = re.findall(
        r"<docno>(\d+)</docno>.*?<text>(.*?)</text>", (folder / "cran.all.1400.xml").read_text(), re.DOTALL
    )
    topics = re.findall(r"<title>(.*?)</title>", (folder / "cran.qry.xml").read_text(), re.DOTALL)
    relevant: dict[int, set[str]] = {}
    for topic, _, number, grade in map(str.split, (folder / "cranqrel.trec.txt").read_text().strip().splitlines()):
        if int(grade) > 0:
            relevant.setdefault(int(topic), set()).add(f"{number}.txt")
    queries = [(" ".join(topics[topic - 1].split()), names) for topic, names in relevant.items()]
    return RetrievalSet({f"{number}.txt": text for number, text in documents if text.strip()}, queries)


def _paragraphs(name: str) -> list[Any]:
    return [
        paragraph for article in json.loads((DATA / name).read_bytes())["data"] for paragraph in article["paragraphs"]
    ]


def _squad(texts: str, questions: str) -> RetrievalSet:
    return RetrievalSet(
        {f"{number}.txt": paragraph["context"] for number, paragraph in enumerate(_paragraphs(texts))},
        [
            (asked["question"], {f"{number}.txt"})
            for number, paragraph in enumerate(_paragraphs(questions))
            for asked in paragraph["qas"]
            if asked["question"].strip()
        ],
    )


def cmrc() -> RetrievalSet:
    return _squad("cmrc2018/cmrc2018_trial.json", "cmrc2018/cmrc2018_trial.json")


def xquad() -> RetrievalSet:
    return _squad("xquad/xquad.en.json", "xquad/xquad.zh.json")
