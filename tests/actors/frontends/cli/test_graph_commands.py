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


def tool_results(run):
    return [(message["name"], message["content"]) for message in run["traj"] if message["role"] == "tool"]


class TestRealRuns:
    @pytest.fixture(scope="class")
    @staticmethod
    def runs():
        path = DATA / "tau-bench" / "gpt-4o-airline.json"
        require(path.exists(), f"{path} is not there")
        return json.loads(path.read_text())

    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def added(class_cli, runs):
        lines = as_lines(
            {"id": n, "messages": run["traj"], "success": run["reward"] == 1} for n, run in enumerate(runs)
        )
        return [class_cli.json("graph", "import", "-", stdin=lines)["added"] for _ in range(2)]

    def test_they_are_imported_once(self, added):
        assert added == [100, 0]

    def test_failures_agree_with_an_independent_count(self, class_cli, runs):
        errors = Counter(
            (tool, re.sub(r"\w*\d\w*", "", text))
            for run in runs
            for tool, text in tool_results(run)
            if text[:5] == "Error"
        )
        failures = class_cli.json("graph", "failures")["patterns"]

        assert {(found["action"], re.sub(r"<\w+>", "", found["error"])): found["count"] for found in failures} == errors

    def test_a_failure_comes_with_a_suggestion(self, class_cli):
        assert "different payment_id" in class_cli.run("graph", "failures").stdout

    def test_supports_agree_with_an_independent_count(self, class_cli, runs):
        results = list(map(tool_results, runs))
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
                len(other) > len(steps) and supports[other] == count and has_in_order(other, steps)
                for other in supports
            )
        }
        patterns = class_cli.json("graph", "patterns")["patterns"]

        assert {tuple(pattern["steps"]): pattern["support"] for pattern in patterns} == closed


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

    assert all(
        node["parent"] in [earlier["id"] for earlier in nodes[:place]] for place, node in enumerate(nodes) if place
    )
    assert len(re.findall(r'^  n\d+\["[^"<\]]*"\]$', mermaid, re.MULTILINE)) == len(nodes) == mermaid.count("-->") + 1
    assert len(re.findall(r'^  n\d+ \[label="(?:[^"\\]|\\.)*"\];$', dot, re.MULTILINE)) == len(nodes)
    assert "你好" in mermaid and "\x1b" not in mermaid + dot
    assert "a → b" in cli.run("graph", "patterns", "--min-support", 1).stdout
    assert cli.json("graph", "promote", "nothing", status=3)["error"]["code"] == "not_found"


class TestTurnWithoutAModel:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def ids(class_cli):
        fact = class_cli.json("memory", "add", "The staging database listens on port 5433.")["id"]
        return fact, class_cli.json("ask", "Which port does the staging database use?")["turn"]

    def test_it_is_among_the_uses_of_the_fact_that_it_cited(self, class_cli, ids):
        fact, turn = ids

        assert [(use["id"], use["use"]) for use in class_cli.json("graph", "uses", fact)["turns"]] == [(turn, "cited")]

    def test_it_counts_as_a_success(self, class_cli):
        assert re.search(r"Success rate +100% +1 ", class_cli.run("graph", "stats").stdout)

    def test_it_has_no_prompt(self, class_cli):
        assert class_cli.json("graph", "explain", "--prompt")["prompts"] == []


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        ({"id": "b"}, 'needs "messages"'),
        ({"id": "a", "messages": []}, "Make ids unique"),
        ({"messages": [], "success": "maybe"}, "true or false"),
    ],
)
def test_runs_are_refused_whole_at_their_first_bad_line(cli, second, problem):
    lines = as_lines([{"id": "a", "messages": transcript("x")}, second])
    message = cli.json("graph", "import", "-", stdin=lines, status=2)["error"]["message"]

    assert problem in message and "line 2" in message and cli.run("graph", "chain").returncode == 3
