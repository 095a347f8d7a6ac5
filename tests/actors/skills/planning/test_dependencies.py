import pytest
from msgspec.structs import replace

from mnemobus.actors.skills.planning.clauses import Clause
from mnemobus.actors.skills.planning.dependencies import links_of, with_providers, without_repeats
from mnemobus.actors.skills.planning.selection import Pick
from tests.actors.skills.signatures import LOAD, SKILLS


def picks(*names):
    return [Pick(name, 1.0, Clause(n, n + 1), "") for n, name in enumerate(names)]


def chain(*names, skills=SKILLS, record=None):
    return [
        pick.skill
        for pick in with_providers(
            picks(*names), skills, record or {}, {}, lambda _, needed: needed.kind != "structure"
        )
    ]


@pytest.mark.parametrize("asked", [["report"], ["report", "load"], ["load", "report"]])
def test_a_provider_comes_once_before_what_needs_it(asked):
    assert chain(*asked) == ["load", "report"]


def test_a_provider_that_writes_is_never_added_unasked():
    assert chain("report", skills=SKILLS | {"load": replace(LOAD, effects="write")}) == ["report"]


def test_the_provider_that_has_worked_is_preferred():
    assert chain(
        "report", skills=SKILLS | {"query": replace(LOAD, name="query")}, record={("query", "report"): (3, 0)}
    ) == ["query", "report"]


@pytest.mark.parametrize(("is_distinct", "steps"), [(False, 1), (True, 2)])
def test_two_clauses_for_one_skill_are_two_steps_only_with_their_own_arguments(is_distinct, steps):
    assert len(without_repeats(picks("load", "load"), SKILLS, lambda *_: is_distinct)) == steps


def test_links_come_from_signatures():
    assert [(link.source, link.target) for link in links_of("load", SKILLS, {})] == [
        ("load", "report"),
        ("report", "load"),
    ]
