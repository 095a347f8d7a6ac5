"""How well `ask` understands, with no language model.

uv run -m benchmarks.understanding [held-out] [tuning] [documents]
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from benchmarks.harness import Table, hardware
from benchmarks.paragraphs import write_documents
from tests.support.installation import Installation, as_lines, installation

Outcome = Literal["right", "declined", "misleading"]
DOCUMENTS = {"SQuAD 2.0": ("squad", slice(1, None, 2)), "DRCD": ("drcd-test", slice(0, 100))}
"""The decision to answer is fitted on other articles."""
QUESTIONS = 200


def outcome_of(probe: dict[str, Any], reply: dict[str, Any]) -> Outcome:
    """Whatever is neither right nor a decline is misleading."""
    status = "approval" if reply.get("approvals") else reply.get("status")
    shown = (
        json.dumps(reply["approvals"], ensure_ascii=False)
        if status == "approval"
        else reply.get("answer", reply["text"])
    )
    has_all = all(any(text.lower() in shown.lower() for text in group) for group in probe.get("right", ()))
    has_wrong = any(text.lower() in shown.lower() for text in probe.get("wrong", ()))
    if "status" in probe:
        is_right = status == probe["status"] and has_all and not has_wrong
    else:
        is_right = (status == "answered" and has_all and not has_wrong) if probe["right"] else reply.get("abstained")
    return "right" if is_right else "declined" if reply.get("abstained") else "misleading"


def chat_replies(system: Installation, name: str) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yield each probe with the reply to its last message."""
    people = (Path(__file__).with_name("cases") / f"chats-{name}.jsonl").read_text("utf-8").splitlines()
    for number, person in enumerate(map(json.loads, people)):
        sessions = [person["told"], *(probe["say"] for probe in person["probes"])]
        lines = [{"text": text, "session": f"s{place}"} for place, said in enumerate(sessions) for text in said]
        printed = system.run("ask", "--user", f"{name}{number}", "--batch", "-", stdin=as_lines(lines)).stdout
        last = {line["session"]: json.loads(reply) for line, reply in zip(lines, printed.splitlines(), strict=True)}
        yield from ((probe, last[f"s{place}"]) for place, probe in enumerate(person["probes"], 1))


def chats(system: Installation, name: str) -> Table:
    """Only the tuning cases are shown kind by kind."""
    outcomes: defaultdict[str, list[Outcome]] = defaultdict(list)
    for probe, reply in chat_replies(system, name):
        for kind in ["all", *[probe["kind"]] * (name == "tuning")]:
            outcomes[kind].append(outcome_of(probe, reply))
    rows = [
        (
            f"{name}, {kind}",
            len(own),
            *(f"{own.count(outcome) / len(own):.3f}" for outcome in ("right", "declined", "misleading")),
        )
        for kind, own in outcomes.items()
    ]
    return Table(("Chats", "Probes", "Right", "Declined, though held", "Misleading"), rows)


def documents(system: Installation) -> Table:
    rows = []
    for title, (name, articles) in DOCUMENTS.items():
        questions = write_documents(name, articles, system.cwd / name, QUESTIONS)
        system.json("knowledge", "add", name, "--user", name)
        asked = list(
            zip(questions, system.batch("ask", "--user", name, lines=[own.text for own in questions]), strict=True)
        )
        answered = [any(text in reply["text"][:300] for text in own.answers) for own, reply in asked if own.answers]
        declined = [reply["abstained"] for own, reply in asked if not own.answers]
        rows.append((title, f"{fmean(answered):.3f}", f"{fmean(declined):.3f}"))
    return Table(
        ("Documents", "The answer is in the first 300 characters", "Declines when its paragraph is left out"), rows
    )


if __name__ == "__main__":
    print(hardware())
    for part in sys.argv[1:] or ("held-out", "documents"):
        with installation() as made:
            print(documents(made) if part == "documents" else chats(made, part), end="\n\n", flush=True)
