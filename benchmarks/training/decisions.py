"""Fits the two logistic models that decide whether to answer, on cases that no adapter was trained on.

uv run -m benchmarks.training.decisions [memory] [documents]

It prints their weights, for `WEIGHTS` in memory/recall/judge.py and in thinking/quotations.py.
"""

import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio
import numpy as np

from benchmarks.paragraphs import write_documents
from benchmarks.training import examples
from mnemobus.actors.embedder.actor import Embedder
from mnemobus.actors.knowledge.actor import Knowledge
from mnemobus.actors.lib.reader.client import ReaderClient
from mnemobus.actors.lib.reader.evidence import features, other_number
from mnemobus.actors.memory.actor import Memory
from mnemobus.actors.memory.recall import judge
from mnemobus.actors.thinking import quotations
from mnemobus.bus import Bus
from mnemobus.bus.testing import temporary_bus
from mnemobus.schemas import AddKnowledge, ImportMessages, PastMessage, SearchKnowledge, SearchMemory

Case = tuple[dict[str, float], bool, str]
"""The evidence, whether answering is right, and which question it belongs to."""
DOCUMENTS = (
    ("squad", slice(0, None, 2), 220, ""),
    ("drcd-dev", slice(0, 70), 110, ""),
    ("cmrc", slice(0, 80), 30, ""),
    ("xquad-en", slice(0, 24), 50, "xquad-zh"),
)
CLUSTERS_IN_A_MEMORY = 25


def memories() -> list[tuple[list[str], list[tuple[str, set[str]]]]]:
    """Return each memory's facts, and its questions with the facts that answer them."""
    clusters, found = examples.cases("facts", aside=True), []
    count = -(-len(clusters) // CLUSTERS_IN_A_MEMORY)
    for own in (clusters[start::count] for start in range(count)):
        asked = [
            (text, {one["facts"][place] for place in places}) for one in own for text, places in one["questions"][::2]
        ]
        found.append(([fact for one in own for fact in one["facts"]], asked))
    tuning = (Path(__file__).parents[1] / "cases" / "answers-tuning.jsonl").read_text("utf-8").splitlines()
    for languages in (("en", "mixed"), ("zh",)):
        own = [case for case in map(json.loads, tuning) if case["language"] in languages]
        asked = [pair for case in own for pair in ((case["answerable"], {case["told"]}), (case["unanswerable"], set()))]
        found.append(([case["told"] for case in own], asked))
    return found


async def memory_cases(bus: Bus) -> list[Case]:
    cases, reader = [], ReaderClient(bus)
    for number, (facts, questions) in enumerate(memories()):
        told = tuple(PastMessage(id=str(place), text=fact) for place, fact in enumerate(facts))
        await bus.ask(ImportMessages(past_messages=told), user=f"u{number}")
        for question, answers in questions:
            hits = (await bus.ask(SearchMemory(text=question, k=6), user=f"u{number}")).hits
            hits = tuple(hit for hit in hits if not other_number(question, hit.text))
            scores = await reader.score("answers", [(question, hit.text) for hit in hits]) or []
            for hit, score in zip(hits, scores, strict=True):
                evidence = {"answers": score, "cosine": hit.cosine or 0.0}
                cases.append(
                    (
                        evidence | features(question, hit.text),
                        hit.text in answers,
                        f"{number} {bool(answers)} {question}",
                    )
                )
    return cases


async def document_cases(bus: Bus) -> list[Case]:
    cases, reader = [], ReaderClient(bus)
    for name, articles, count, asked_in in DOCUMENTS:
        with tempfile.TemporaryDirectory() as folder:
            questions = write_documents(name, articles, Path(folder) / name, count, asked_in)
            await bus.ask(AddKnowledge(paths=(folder,)), user=name)
        for question in questions:
            hits = (await bus.ask(SearchKnowledge(text=question.text, k=5), user=name)).hits
            read = quotations.candidates(question.text, hits)
            if scores := await reader.score("relevance", [(question.text, quotation.read_as) for quotation in read]):
                best = read[scores.index(max(scores))]
                is_right = any(answer in best.passage.text for answer in question.answers)
                evidence = quotations.evidence_for(question.text, read, scores)
                is_quoted = any(answer in best.text for answer in question.answers)
                cases.append((evidence, is_right, f"{name} {bool(question.answers)} {is_quoted} {question.text}"))
    return cases


def fit(cases: Sequence[Case], names: Sequence[str]) -> Mapping[str, float]:
    """By Newton's method, with a slight pull towards 0."""
    inputs = np.array([[1.0 if name == "bias" else evidence[name] for name in names] for evidence, _, _ in cases])
    wanted, weights = np.array([is_right for _, is_right, _ in cases]), np.zeros(len(names))
    for _ in range(25):
        odds = 1 / (1 + np.exp(-inputs @ weights))
        curvature = (inputs.T * odds * (1 - odds)) @ inputs + np.eye(len(names))
        weights -= np.linalg.solve(curvature, inputs.T @ (odds - wanted) + weights)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


async def main(parts: Sequence[str]) -> None:
    async with temporary_bus(Embedder(), Memory(), Knowledge()) as bus:
        for part in parts:
            gather, names = (memory_cases, judge.WEIGHTS) if part == "memory" else (document_cases, quotations.WEIGHTS)
            print(part, fit(await gather(bus), list(names)))


if __name__ == "__main__":
    anyio.run(main, sys.argv[1:] or ("memory", "documents"))
