import json
import re
from collections import Counter

import pytest

from tests.support.installation import DATA, as_lines
from tests.support.needs import require
from tests.support.runs import transcript


def has_in_order(run, steps):
    remaining = iter(run)
    return all(step in remaining for step in steps)


def test_failures_and_supports_on_real_runs_agree_with_an_independent_count(cli):
    path = DATA / "tau-bench" / "gpt-4o-airline.json"
    require(path.exists(), f"{path} is not there")
    runs = json.loads(path.read_text())
    lines = as_lines({"id": n, "messages": run["traj"], "success": run["reward"] == 1} for n, run in enumerate(runs))
    results = [[(each["name"], each["content"]) for each in run["traj"] if each["role"] == "tool"] for run in runs]
    errors = Counter(
        (tool, re.sub(r"\w*\d\w*", "", text)) for run in results for tool, text in run if text[:5] == "Error"
    )
    chains = [
        [tool for tool, text in own if text[:5] != "Error"]
        for own, run in zip(results, runs, strict=True)
        if run["reward"]
    ]
    tools, supports, growing = {tool for chain in chains for tool in chain}, {}, [()]
    for steps in growing:
        for longer in ((*steps, tool) for tool in tools):
            if (count := sum(has_in_order(chain, longer) for chain in chains)) >= 3:
                supports[longer] = count
                growing.append(longer)
    closed = {
        steps: count
        for steps, count in supports.items()
        if len(steps) > 1
        and not any(
            len(other) > len(steps) and supports[other] == count and has_in_order(other, steps) for other in supports
        )
    }

    assert [cli.json("graph", "import", "-", stdin=lines)["added"] for _ in range(2)] == [100, 0]
    failures = cli.json("graph", "failures")["patterns"]
    assert {(each["action"], re.sub(r"<\w+>", "", each["error"])): each["count"] for each in failures} == errors
    assert {tuple(each["steps"]): each["support"] for each in cli.json("graph", "patterns")["patterns"]} == closed
    assert "different payment_id" in cli.run("graph", "failures").stdout


def test_a_session_is_exported_with_its_text_as_text(cli):
    hostile = 'say "hi"]; click n0 call x() <b>你好\\ \x1b[2J'
    cli.json(
        "graph",
        "import",
        "-",
        stdin=as_lines([{"id": "r", "messages": transcript("a", "b", request=hostile), "success": True}]),
    )
    nodes = cli.json("graph", "chain", "--session", "r")["nodes"]
    mermaid, dot = (cli.run("graph", "chain", "--format", name).stdout for name in ("mermaid", "dot"))

    assert all(node["parent"] in [each["id"] for each in nodes[:place]] for place, node in enumerate(nodes) if place)
    assert len(re.findall(r'^  n\d+\["[^"<\]]*"\]$', mermaid, re.MULTILINE)) == len(nodes) == mermaid.count("-->") + 1
    assert len(re.findall(r'^  n\d+ \[label="(?:[^"\\]|\\.)*"\];$', dot, re.MULTILINE)) == len(nodes)
    assert "你好" in mermaid and "\x1b" not in mermaid + dot
    assert "a → b" in cli.run("graph", "patterns", "--min-support", 1).stdout
    assert cli.json("graph", "promote", "nothing", status=3)["error"]["code"] == "not_found"


def test_uses_stats_and_prompts_without_a_model(cli):
    fact = cli.json("memory", "add", "The staging database listens on port 5433.")["id"]
    turn = cli.json("ask", "Which port does the staging database use?")["turn"]

    assert [(each["id"], each["use"]) for each in cli.json("graph", "uses", fact)["turns"]] == [(turn, "cited")]
    assert re.search(r"Success rate +100% +1 ", cli.run("graph", "stats").stdout)
    assert cli.json("graph", "explain", "--prompt")["prompts"] == []


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        ({"id": "b"}, 'needs "messages"'),
        ({"id": "a", "messages": []}, "Make ids unique"),
        ({"messages": [], "success": "maybe"}, "true or false"),
    ],
)
def test_a_bad_line_of_runs_is_named_and_nothing_is_imported(cli, second, problem):
    lines = as_lines([{"id": "a", "messages": transcript("x")}, second])
    message = cli.json("graph", "import", "-", stdin=lines, status=2)["error"]["message"]

    assert problem in message and "line 2" in message and cli.run("graph", "chain").returncode == 3
