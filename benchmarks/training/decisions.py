"""Fits the logistic models that decide whether to answer or to supply, on cases that no adapter was trained on.

uv run -m benchmarks.training.decisions [memory] [documents] [supply]

It prints their weights, for `WEIGHTS` in memory/recall/judge.py, thinking/quotations.py and memory/supply/bearing.py.
"""

import json
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import anyio
import msgspec
import numpy as np

from benchmarks.paragraphs import write_documents
from benchmarks.supply_data import Project, Prompt, sde_bench, written_projects
from benchmarks.training import examples
from mnemobus.actors.embedder.actor import Embedder
from mnemobus.actors.knowledge.actor import Knowledge
from mnemobus.actors.lib.reader.client import ReaderClient
from mnemobus.actors.lib.reader.evidence import features, other_number
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.memory.actor import Memory
from mnemobus.actors.memory.recall import judge
from mnemobus.actors.memory.supply import bearing
from mnemobus.actors.memory.supply.leads import find_leads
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
_ASIDE_PROJECTS = 4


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


def aside_projects() -> Iterator[Project]:
    """Short passages and short prompts, which the other projects lack."""
    matters = [matter for name in ("bearing-en", "bearing-zh") for matter in examples.cases(name, aside=True)]
    facts = [*examples.cases("bearing-facts", aside=True), *examples.cases("bearing-facts", aside=False)]
    for own in (group[start::_ASIDE_PROJECTS] for group in (matters, facts) for start in range(_ASIDE_PROJECTS)):
        talk = [[{"role": "user", "text": text} for text in matter["passages"]] for matter in own]
        prompts = [Prompt(text) for matter in own for text in matter["unrelated"]]
        for day, matter in enumerate(own):
            prompts += [Prompt(text, frozenset({"it"}), frozenset({f"s{day}"})) for text in matter["bears"][-2:]]
        yield Project(talk, prompts)


async def supply_cases(bus: Bus, index: HybridIndex) -> list[Case]:
    """sde-bench has few reports, so each of its cases counts several times."""
    cases = []
    for number, project in enumerate([sde_bench(), *written_projects("tuning"), *aside_projects()]):
        told = msgspec.convert(list(project.messages()), tuple[PastMessage, ...])
        await bus.ask(ImportMessages(past_messages=told), user=(user := f"p{number}"))
        for prompt in project.prompts:
            lookup = await IndexLookup.begin(index, user, terms(prompt.text), prompt.text[:500])
            leads = await find_leads(index, lookup, user, None, lambda _: True)
            found = await bearing.evidence_for(index.embedder.reader, prompt.text, lookup, leads)
            name = f"{number:x} {bool(prompt.wanted)} {prompt.text}"
            own = [
                (evidence, lead.best.record.session in prompt.sessions, name)
                for lead, evidence in zip(leads, found, strict=False)
            ]
            cases += own * (1 if number else 6)
    return cases


def fit(cases: Sequence[Case], names: Sequence[str]) -> Mapping[str, float]:
    """By Newton's method, with a slight pull towards 0."""
    inputs = np.array([[1.0 if name == "bias" else evidence[name] for name in names] for evidence, _, _ in cases])
    wanted, weights = np.array([is_right for _, is_right, _ in cases]), np.zeros(len(names))
    # The bias is free.
    pull = np.diag([0.01 if name == "bias" else 1.0 for name in names])
    for _ in range(25):
        odds = 1 / (1 + np.exp(-inputs @ weights))
        curvature = (inputs.T * odds * (1 - odds)) @ inputs + pull
        weights -= np.linalg.solve(curvature, inputs.T @ (odds - wanted) + pull @ weights)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


async def main(parts: Sequence[str]) -> None:
    async with temporary_bus(Embedder(), memory := Memory(), Knowledge()) as bus:
        decisions = {
            "memory": (memory_cases, judge.WEIGHTS),
            "documents": (document_cases, quotations.WEIGHTS),
            "supply": (partial(supply_cases, index=memory._index), bearing.WEIGHTS),
        }
        for part in parts or decisions:
            gather, names = decisions[part]
            print(part, fit(await gather(bus), list(names)))


if __name__ == "__main__":
    anyio.run(main, sys.argv[1:])
