"""What a coding agent's hook supplies, through the command that the agent runs.

uv run -m benchmarks.supply [sde-bench] [tuning] [held-out]
"""

import json
import sys
from collections.abc import Iterable
from statistics import fmean

from benchmarks.harness import Table, hardware
from benchmarks.supply_data import Project, sde_bench, written_cases, written_projects
from mnemobus.schemas.capture import SUPPLY_CHARACTERS
from tests.support.installation import Installation, installation


def supplied(system: Installation, user: str, prompt: str) -> str:
    """Each prompt has a project of its own, so that it cannot bear on the next. The conversations have none."""
    event = {"hook_event_name": "UserPromptSubmit", "cwd": f"/srv/{hash(prompt)}", "session_id": prompt[:200]}
    printed = system.run("hook", "claude", "--user", user, stdin=json.dumps({**event, "prompt": prompt})).stdout
    return json.loads(printed)["hookSpecificOutput"]["additionalContext"] if printed else ""


def measure(system: Installation, name: str, projects: Iterable[Project]) -> list[tuple[str, int, str]]:
    shares, searched, empty = [], [], []
    for number, project in enumerate(projects):
        user, lines = f"{name}{number}", (json.dumps(message, default=str) for message in project.messages())
        system.json("memory", "import", "-", "--user", user, stdin="\n".join(lines))
        related = [prompt for prompt in project.prompts if prompt.wanted]
        found = system.batch("memory", "search", "--user", user, lines=[prompt.text for prompt in related])
        for prompt, result in zip(related, found, strict=True):
            best = "\n".join(hit["text"] for hit in result["hits"])[:SUPPLY_CHARACTERS]
            searched.append(prompt.share_held_by(best))
        shares += [prompt.share_held_by(supplied(system, user, prompt.text)) for prompt in related]
        empty += [not supplied(system, user, prompt.text) for prompt in project.prompts if not prompt.wanted]
    return [
        (f"{name}: what is wanted is supplied", len(shares), f"{fmean(shares):.3f}"),
        (f"{name}: it is in the best hits of `memory search`", len(searched), f"{fmean(searched):.3f}"),
        (f"{name}: an unrelated prompt gets nothing", len(empty), f"{fmean(empty):.3f}"),
    ]


def rules(system: Installation, name: str) -> list[tuple[str, int, str]]:
    kept: dict[bool, list[bool]] = {True: [], False: []}
    for number, rule in enumerate(rule for case in written_cases(name) for rule in case["rules"]):
        supplied(system, user := f"rule-{name}{number}", rule["text"])
        records = system.json("memory", "list", "--user", user)["records"]
        kept[rule["is_rule"]].append(any(record["kind"] in ("rule", "preference") for record in records))
    return [
        (f"{name}: a standing rule is recognised", len(kept[True]), f"{fmean(kept[True]):.3f}"),
        (f"{name}: a remark like one is not", len(kept[False]), f"{1 - fmean(kept[False]):.3f}"),
    ]


if __name__ == "__main__":
    rows = []
    with installation(capture__deadline_seconds=60) as made:
        for part in sys.argv[1:] or ("sde-bench", "tuning", "held-out"):
            if part == "sde-bench":
                rows += measure(made, part, [sde_bench()])
            else:
                rows += [*measure(made, part, written_projects(part)), *rules(made, part)]
    print(hardware(), Table(("Measure", "Cases", "Result"), rows), sep="\n")
