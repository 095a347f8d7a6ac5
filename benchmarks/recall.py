"""Memory's quality, through the public commands and with no language model.

uv run -m benchmarks.recall [locomo] [reranked] [engines] [identifiers] [answers] [corrections] [summaries]
"""

import json
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.harness import hardware
from mnemobus.actors.lib.text.tokens import estimate_tokens
from tests.support import locomo
from tests.support.installation import Installation, as_lines, installation
from tests.support.servers import postgres_server

Figures = Iterator[tuple[str, Iterable[float]]]
LANGUAGES = ("en", "zh")
SETS = ("tuning", "held-out")


def cases(name: str) -> list[dict[str, Any]]:
    text = (Path(__file__).with_name("cases") / f"{name}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]


ASKED_ONE_IN = 6


def ids(items: list[dict[str, Any]]) -> list[str]:
    return [item["id"] for item in items]


def _recall_at_ten(system: Installation) -> list[float]:
    shares = []
    for number, talk in enumerate(locomo.conversations()):
        system.json("memory", "import", "-", "--user", number, stdin=as_lines(talk.turns))
        results = system.batch("memory", "search", "--user", number, lines=[text for text, _ in talk.questions])
        shares += [
            len(wanted & set(ids(r["hits"]))) / len(wanted)
            for r, (_, wanted) in zip(results, talk.questions, strict=True)
        ]
    return shares


def conversations(system: Installation) -> Figures:
    yield "LoCoMo evidence recall@10", _recall_at_ten(system)
    talks, placed, cited, declined = locomo.conversations(), [], [], []
    for number, talk in enumerate(talks):
        session_of = {turn["id"]: turn["session"] for turn in talk.turns}
        single = [(text, session_of[min(wanted)]) for text, wanted in talk.questions if len(wanted) == 1]
        results = system.batch("conversation", "search", "-k", 3, "--user", number, lines=[text for text, _ in single])
        placed += [
            wanted in [hit["session"] for hit in r["hits"]] for r, (_, wanted) in zip(results, single, strict=True)
        ]
        asked = talk.questions[::ASKED_ONE_IN]
        answers = system.batch("ask", "--user", number, lines=[text for text, _ in asked])
        cited += [bool(wanted & set(ids(a["citations"]))) for a, (_, wanted) in zip(answers, asked, strict=True)]
        others = next(other for other in talks[number:] + talks if other.speakers.isdisjoint(talk.speakers))
        foreign = [text for text, _ in others.questions[::ASKED_ONE_IN]]
        declined += [a["abstained"] for a in system.batch("ask", "--user", number, lines=foreign)]
    yield "LoCoMo, the right conversation in the first three", placed
    yield "LoCoMo, `ask` cites an evidence turn", cited
    yield "LoCoMo, `ask` declines questions about another conversation's people", declined


def engines(system: Installation) -> Figures:
    yield "LoCoMo evidence recall@10, on SQLite", _recall_at_ten(system)
    with postgres_server() as server, installation(storage__url=server.url) as other:
        yield "LoCoMo evidence recall@10, on PostgreSQL", _recall_at_ten(other)


def reranked(system: Installation) -> Figures:
    system.env["MNEMOBUS_MEMORY__RERANK"] = "true"
    yield "LoCoMo evidence recall@10, reranked", _recall_at_ten(system)


def identifiers(system: Installation) -> Figures:
    rng = random.Random(1)
    names = [f"INC-{number}" for number in rng.sample(range(40_000, 40_600), 200)]
    troubles = ["login times out", "disk is nearly full", "支付回调失败", "export is slow"]
    turns = [
        {
            "id": name,
            "session": "desk",
            "role": ("user", "agent")[n % 2],
            "text": f"Incident {name}: {rng.choice(troubles)}",
        }
        for n, name in enumerate(names)
    ]
    system.json("memory", "import", "-", stdin=as_lines(turns))
    queries = [(wording.format(name), name) for name in names for wording in ("{}", "why was {} slow?")]
    results = system.batch("memory", "search", lines=[text for text, _ in queries])
    yield (
        "An exact identifier first, among 200 alike",
        [ids(r["hits"])[0] == name for r, (_, name) in zip(results, queries, strict=True)],
    )


def answers(system: Installation) -> Figures:
    for name in SETS:
        answered, declined = [], []
        for language in LANGUAGES:
            own, user = (
                [case for case in cases(f"answers-{name}") if case["language"] in (language, "mixed")],
                name + language,
            )
            told = ids(system.batch("memory", "add", "--user", user, lines=[case["told"] for case in own]))
            asked = [
                (case, id_)
                for case, id_ in zip(own, told, strict=True)
                if case["language"] == language or language == "en"
            ]
            replies = system.batch("ask", "--user", user, lines=[case["answerable"] for case, _ in asked])
            answered += [id_ in ids(reply["citations"]) for reply, (_, id_) in zip(replies, asked, strict=True)]
            declined += [
                r["abstained"]
                for r in system.batch("ask", "--user", user, lines=[case["unanswerable"] for case, _ in asked])
            ]
        yield f"Answers what it was told ({name})", answered
        yield f"Declines what it was not, near misses included ({name})", declined


def corrections(system: Installation) -> Figures:
    for name in SETS:
        pairs = cases(f"corrections-{name}")
        # Each pair has its own user, who also holds ten unrelated facts that are later than the first of the pair.
        users = [f"{name}{number}" for number in range(len(pairs))]
        rng, filler = random.Random(2), [case["told"] for case in cases(f"answers-{name}")]
        added = [
            {"text": text, "user": user}
            for pair, user in zip(pairs, users, strict=True)
            for others in [rng.sample(filler, 10)]
            for text in (pair["earlier"], *others[:5], pair["later"], *others[5:])
        ]
        told = ids(system.batch("memory", "add", lines=added))
        results = system.batch(
            "memory",
            "search",
            "-k",
            12,
            lines=[{"text": p["question"], "user": u} for p, u in zip(pairs, users, strict=True)],
        )
        later_first, both_stand, earlier_first = [], [], []
        for pair, result, earlier, later in zip(pairs, results, told[::12], told[6::12], strict=True):
            order = ids(result["hits"])
            if pair["corrects"]:
                later_first.append(order[0] == later)
            else:
                both_stand.append(
                    not any(hit["replaced_by"] for hit in result["hits"] if hit["id"] in (earlier, later))
                )
                earlier_first.append(order.index(earlier) < order.index(later))
        yield f"A correction comes first ({name})", later_first
        yield f"Of two that do not conflict, both stand ({name})", both_stand
        yield f"Of those, the one asked about is above the other ({name})", earlier_first


def summaries(system: Installation) -> Figures:
    kept, lengths, named = [], [], []
    for number, case in enumerate(cases("conversations")):
        system.json(
            "memory",
            "import",
            "-",
            stdin=as_lines({**message, "session": f"c{number}"} for message in case["messages"]),
        )
        shown = system.json("conversation", "show", f"c{number}")
        kept += [phrase in shown["summary"] for phrase in case["keep"]]
        lengths.append(
            estimate_tokens(shown["summary"]) / sum(estimate_tokens(message["text"]) for message in case["messages"])
        )
        topics = [topic.lower() for topic in shown["topics"]]
        named += [
            any(wanted.lower() in topic or topic in wanted.lower() for topic in topics) for wanted in case["topics"]
        ]
    yield "Names, numbers and decisions that a summary keeps word for word", kept
    yield "A summary's length, as a share of its conversation's", lengths
    yield "Expected topics that one of the five found overlaps", named


PARTS: dict[str, Callable[[Installation], Figures]] = {
    "locomo": conversations,
    "reranked": reranked,
    "engines": engines,
    "identifiers": identifiers,
    "answers": answers,
    "corrections": corrections,
    "summaries": summaries,
}

if __name__ == "__main__":
    print(f"{hardware()}\n\n| Measure | Cases | Result |\n| --- | --- | --- |")
    for part in sys.argv[1:] or PARTS:
        with installation() as made:
            for title, values in PARTS[part](made):
                print(f"| {title} | {len(scores := list(values))} | {fmean(scores):.3f} |", flush=True)
