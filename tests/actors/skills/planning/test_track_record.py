import pytest

from mnemobus.actors.skills.planning.track_record import count_links, failure_penalties
from tests.actors.skills.signatures import skill_info


def calls(marks):
    return [("t", "fetch", mark == "+") for mark in marks]


def test_only_calls_of_one_turn_make_a_link():
    assert count_links([("1", "a", True), ("1", "b", True), ("2", "a", True), ("2", "b", False)]) == {
        ("a", "b"): (1, 1)
    }


@pytest.mark.parametrize(("marks", "penalty"), [("--", 0), ("---", 0.6), ("--------", 1), ("-----+", 0)])
def test_only_an_unbroken_run_of_failures_is_penalised(marks, penalty):
    assert failure_penalties(calls(marks), {}).get("fetch", 0) == penalty


def test_a_promoted_skill_fails_as_its_worst_step_does():
    assert failure_penalties(calls("---"), {"chain": skill_info("chain", steps=("fetch", "mail"))})["chain"] == 0.6
