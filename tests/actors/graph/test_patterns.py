from collections import Counter
from itertools import combinations
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnemobus.actors.graph.patterns.miner import mine
from mnemobus.actors.graph.patterns.recipes import learn_steps
from mnemobus.schemas.skills import Wire


def subsequences(run):
    return {steps for size in range(1, len(run) + 1) for steps in combinations(run, size)}


RUNS = st.lists(st.text("abcd", max_size=7), max_size=8)


@given(RUNS, RUNS, st.integers(1, 3))
def test_mining_agrees_with_counting_every_subsequence(good, bad, least):
    support = Counter(steps for run in good for steps in subsequences(run))
    absorbed = {
        shorter
        for steps in support
        for shorter in combinations(steps, len(steps) - 1)
        if support[shorter] == support[steps]
    }
    expected = {
        steps: (count, sum(steps in subsequences(run) for run in bad))
        for steps, count in support.items()
        if count >= least and len(steps) > 1 and steps not in absorbed
    }
    found, is_complete = mine(good, bad, least, 10_000)
    best, _ = mine(good, bad, least, 3)

    assert {pattern.steps: (pattern.support, pattern.unsuccessful) for pattern in found} == expected and is_complete
    assert [pattern.support for pattern in best] == [pattern.support for pattern in found[:3]]


def test_a_long_run_gives_one_pattern_even_if_it_repeats_itself():
    long = [f"tool{number}" for number in range(60)]
    found, is_complete = mine([*[["poll"] * 200] * 3, *[long] * 4], [], 3, 100)

    assert [(len(pattern.steps), pattern.support) for pattern in found] == [(60, 4), (200, 3)] and is_complete


@pytest.fixture(scope="module")
def learnt():
    def run(number):
        first = {"arguments": {"path": "/p/a.csv"}, "output": f'{{"rows": [{{"id": {number}}}], "limit": 5}}'}
        return [first, {"arguments": {"ids": [number], "top": 5, "note": f"n{number}"}}]

    first, second = learn_steps(["a", "b"], [run(1), run(2)], ["/p", "/p"])
    return SimpleNamespace(first=first, second=second)


def test_an_argument_that_follows_an_output_in_every_run_is_wired(learnt):
    assert learnt.second.wires == {"ids": Wire(step=0, path=("output", "rows", 0, "id"), as_list=True)}


def test_a_value_that_never_varies_is_a_constant_even_if_an_output_has_it(learnt):
    assert learnt.first.constants == {"path": "a.csv"} and learnt.second.constants == {"top": 5}
