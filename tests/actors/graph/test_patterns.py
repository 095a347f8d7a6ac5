from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnemobus.actors.graph.error_kinds import key_of, kind_of
from mnemobus.actors.graph.patterns.miner import mine
from mnemobus.actors.graph.patterns.recipes import learn_steps
from mnemobus.actors.graph.stats import stats_from
from mnemobus.schemas.skills import Wire


def subsequences(run):
    return {each for size in range(1, len(run) + 1) for each in combinations(run, size)}


RUNS = st.lists(st.text("abcd", max_size=7), max_size=8)


@given(RUNS, RUNS, st.integers(1, 3))
def test_mining_agrees_with_counting_every_subsequence(good, bad, least):
    support = Counter(each for run in good for each in subsequences(run))
    absorbed = {
        shorter
        for each in support
        for shorter in combinations(each, len(each) - 1)
        if support[shorter] == support[each]
    }
    expected = {
        each: (count, sum(each in subsequences(run) for run in bad))
        for each, count in support.items()
        if count >= least and len(each) > 1 and each not in absorbed
    }
    found, is_complete = mine(good, bad, least, 10_000)
    best, _ = mine(good, bad, least, 3)

    assert {each.steps: (each.support, each.unsuccessful) for each in found} == expected and is_complete
    assert [each.support for each in best] == [each.support for each in found[:3]]


def test_long_and_repetitive_runs_give_one_pattern_each():
    long = [f"tool{number}" for number in range(60)]
    found, is_complete = mine([*[["poll"] * 200] * 3, *[long] * 4], [], 3, 100)

    assert [(len(each.steps), each.support) for each in found] == [(60, 4), (200, 3)] and is_complete


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Order 17 not found", "Order A-9981x not found"),
        ("No such file: '/tmp/my notes.txt'", "No such file: 'b.csv'"),
        ("cannot open /a/b/c.txt: busy", r"cannot open C:\data\d.xlsx: busy"),
        ("no flight on 2024-05-20", "no flight on June 3, 2025"),
        ("job 6f1c2a9e-1b2c-4d3e-8f90-a1b2c3d4e5f6 timed out after 2.5s", "job 42 timed out after 30s"),
        ("2024年5月20日没有订单A123的记录", "2025年12月1日没有订单77的记录"),
        ("找不到文件/数据/销售.csv", "找不到文件/home/a.csv"),
        ("unknown ids 1, 2 and 3", "unknown ids 7"),
        ("user a@b.cn is locked", "user bo_li_36 is locked"),
        ("paid $1,047.50, not 305", "paid 7, not -3"),
    ],
)
def test_errors_that_differ_only_in_values_are_one_kind(first, second):
    assert key_of(kind_of(first)) == key_of(kind_of(second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("HTTP 404 from the server", "HTTP 500 from the server"),
        ("Error code: 429", "Error code: 401"),
        ("exited with code 127", "exited with code 1"),
        ("KeyError: 'name'", "KeyError: 'age'"),
        ("ENOENT on /a/b", "EACCES on /a/b"),
        ("not enough seats on HAT139", "not enough balance on HAT139"),
        ("文件a.csv不存在", "文件a.csv没有权限"),
        ("urllib.error.URLError: 1", "urllib.error.HTTPError: 1"),
    ],
)
def test_different_causes_stay_apart(first, second):
    assert key_of(kind_of(first)) != key_of(kind_of(second))


def test_an_id_without_digits_is_known_from_the_arguments():
    assert (
        kind_of("file ZFAYNK of 北京 is gone", {"ids": ["ZFAYNK", "北京"], "of": "file"}) == "file <id> of <id> is gone"
    )


def test_wiring_holds_in_every_run_and_a_coincidence_is_none():
    def run(number):
        first = {"arguments": {"path": "/p/a.csv"}, "output": f'{{"rows": [{{"id": {number}}}], "limit": 5}}'}
        return [first, {"arguments": {"ids": [number], "top": 5, "note": f"n{number}"}}]

    first, second = learn_steps(["a", "b"], [run(1), run(2)], ["/p", "/p"])

    assert first.constants == {"path": "a.csv"} and second.constants == {"top": 5}
    assert second.wires == {"ids": Wire(step=0, path=("output", "rows", 0, "id"), as_list=True)}


@pytest.mark.parametrize(("use", "advice"), [(0.96, "left out"), (0.29, "room for more"), (0.95, None), (0.3, None)])
def test_the_monitor_warns_of_a_budget_that_is_too_full_or_too_empty(use, advice):
    warnings = stats_from([(5, "budget_use", 2 * use, 2)], 0, 9).warnings

    assert [advice in each for each in warnings] == [True] * bool(advice)
