"""Document search and prompt assembly, through the public commands."""

import json
import statistics
import sys
from pathlib import Path

from benchmarks import retrieval_data
from benchmarks.harness import hardware
from tests.support import locomo
from tests.support.installation import as_lines, installation


def documents(name: str, **settings: object) -> float:
    data = getattr(retrieval_data, name)()
    with installation(**settings) as made:
        (folder := made.cwd / "files").mkdir()
        for file, text in data.files.items():
            (folder / file).write_text(text, encoding="utf-8")
        made.json("knowledge", "add", folder)
        found = made.batch("knowledge", "search", lines=[text for text, _ in data.queries])
    ranked = [[Path(hit["source"]).name for hit in result["hits"]] for result in found]
    return statistics.mean(
        retrieval_data.ndcg_at_10(own, relevant) for own, (_, relevant) in zip(ranked, data.queries, strict=True)
    )


def evidence_in_prompt() -> float:
    shares = []
    with installation() as made:
        for number, talk in enumerate(locomo.conversations()):
            user = ("--user", f"u{number}")
            made.json(*user, "memory", "import", "-", stdin=as_lines(talk.turns))
            texts = {turn["id"]: turn["text"].strip() for turn in talk.turns}
            prompts = made.batch(
                *user, "agent", "context", "--max-tokens", 3000, lines=[text for text, _ in talk.questions]
            )
            for prompt, (_, evidence) in zip(prompts, talk.questions, strict=True):
                sent = "\n".join(message["content"] for message in prompt["messages"])
                shares.append(statistics.mean(texts[turn] in sent for turn in evidence))
    return statistics.mean(shares)


def request_types(split: str) -> float:
    cases = list(
        map(
            json.loads,
            (Path(__file__).parent / "cases" / f"request-types-{split}.jsonl").read_text("utf-8").splitlines(),
        )
    )
    with installation() as made:
        prompts = made.batch("agent", "context", lines=[case["text"] for case in cases])
    return statistics.mean(prompt["request_type"] == case["type"] for prompt, case in zip(prompts, cases, strict=True))


MEASURES = {
    "cranfield": ("Cranfield, nDCG@10", lambda: documents("cranfield")),
    "cmrc": ("CMRC 2018, nDCG@10", lambda: documents("cmrc")),
    "xquad": ("XQuAD, Chinese questions on English paragraphs, nDCG@10", lambda: documents("xquad")),
    "locomo": ("LoCoMo evidence, word for word, in a request of 3,000 tokens", evidence_in_prompt),
    "types": ("Request type, on held-out requests", lambda: request_types("held-out")),
}
ON_REQUEST = {
    "cranfield-reranked": (
        "Cranfield, reranked, nDCG@10",
        lambda: documents("cranfield", knowledge__rerank="true", knowledge__rerank_seconds=20),
    ),
    "types-tuning": ("Request type, on the tuning requests", lambda: request_types("tuning")),
}

if __name__ == "__main__":
    print(f"{hardware()}\n\n| Measure | Result |\n| --- | --- |")
    for name in sys.argv[1:] or MEASURES:
        title, measure = (MEASURES | ON_REQUEST)[name]
        print(f"| {title} | {measure():.3f} |", flush=True)
