"""The public sets for routing, each as skills, lessons and labelled requests."""

import csv
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from tests.support.installation import DATA

Case = tuple[str, list[str]]
EXAMPLES = 10


@dataclass
class RoutingSet:
    skills: dict[str, tuple[str, list[str]]]
    """Each skill's description and examples."""
    cases: list[Case]
    """A request and the skills that it needs, which may be none."""
    lessons: list[Case] = field(default_factory=list)

    def write_manifest(self, path: Path) -> Path:
        tables = (
            f"[[skill]]\nname = {_toml(name)}\ndescription = {_toml(description)}\nexamples = {_toml(examples)}\n"
            'command = ["true"]\neffects = "none"\n'
            for name, (description, examples) in self.skills.items()
        )
        path.write_text("\n".join(tables), encoding="utf-8")
        return path


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _by_examples(pairs: Iterable[tuple[str, str]]) -> dict[str, tuple[str, list[str]]]:
    skills: dict[str, tuple[str, list[str]]] = {}
    for text, name in pairs:
        if len(examples := skills.setdefault(name, (name.replace("_", " "), []))[1]) < EXAMPLES:
            examples.append(text)
    return skills


def clinc() -> RoutingSet:
    data = json.loads((DATA / "clinc150" / "data_full.json").read_bytes())
    outside: list[Case] = [(text, []) for text, _ in data["oos_val"] + data["oos_train"]]
    return RoutingSet(_by_examples(data["train"]), [(text, [name]) for text, name in data["val"]] + outside)


def smp() -> RoutingSet:
    def lines(split: str) -> list[tuple[str, str]]:
        paths = sorted((DATA / "smp2017" / split).glob("*.txt"))
        return [
            (line.strip(), path.stem.partition("_")[2])
            for path in paths
            for line in path.read_text("utf-8-sig").splitlines()
            if line.strip()
        ]

    return RoutingSet(_by_examples(lines("train")), [(text, [name]) for text, name in lines("develop")])


def toole() -> RoutingSet:
    described = json.loads((DATA / "toole" / "plugin_des.json").read_bytes())
    with (DATA / "toole" / "all_clean_data.csv").open(encoding="utf-8", newline="") as file:
        cases = [(row["Query"], [row["Tool"]]) for row in csv.DictReader(file)]
    return RoutingSet({name: (text, []) for name, text in described.items()}, cases[::5])


def ultratool() -> RoutingSet:
    """Four chains in five are taught, by the hash of their id. Of the rest, those of two or three steps are tested."""
    tools = json.loads((DATA / "ultratool" / "tool_desc.json").read_bytes())["nodes"]
    made = RoutingSet({tool["id"]: (tool["desc"], []) for tool in tools}, [])
    for line in (DATA / "ultratool" / "data.json").read_text("utf-8").splitlines():
        run = json.loads(line)
        case = run["user_request"], [node["task"] for node in run["task_nodes"]]
        if sha256(str(run["id"]).encode()).digest()[1] % 5:
            made.lessons.append(case)
        elif len(case[1]) in (2, 3):
            made.cases.append(case)
    return made


def built_in(split: str) -> RoutingSet:
    lines = (Path(__file__).parent / "cases" / f"skills-{split}.jsonl").read_text("utf-8").splitlines()
    return RoutingSet({}, [(case["text"], case["steps"]) for case in map(json.loads, lines)])
