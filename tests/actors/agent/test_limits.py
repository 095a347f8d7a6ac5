import pytest
from msgspec.structs import replace

from mnemobus.actors.agent.limits import is_stuck, repetition, stop_notice
from mnemobus.schemas import SkillRun
from mnemobus.schemas.model import ToolCall
from mnemobus.schemas.thinking import Step

READ = ToolCall(id="c", tool="read", arguments='{"a": 1, "b": 2}')
WRITE = ToolCall(id="c", tool="write", arguments="{}")


def step(status, call=READ, **fields):
    run = SkillRun(
        skill=call.tool, arguments={}, status=status, **{"error": None if status == "ok" else "Gone.", **fields}
    )
    return Step(content="", calls=(call,), results=(run,))


@pytest.mark.parametrize(
    ("statuses", "runs_again"),
    [
        (["failed"], True),
        (["failed", "failed"], False),
        (["denied"], False),
        (["unknown"], False),
        (["failed", "ok", "failed"], True),
    ],
)
def test_how_a_call_went_decides_whether_it_runs_again(statuses, runs_again):
    assert (repetition(READ, [step(status) for status in statuses]) is None) is runs_again


def test_the_order_of_arguments_makes_no_new_call():
    assert repetition(replace(READ, arguments='{"b":2,"a":1}'), [step("denied")]) is not None


def test_a_written_file_may_mend_a_failure_but_not_a_denial():
    written = step("ok", WRITE, files=("a.txt",))

    assert repetition(READ, [step("failed"), step("failed"), written]) is None
    assert repetition(READ, [step("denied"), written]) is not None


def test_a_loop_is_stuck_after_two_steps_of_nothing_but_repeats():
    repeat = step("denied", error=repetition(READ, [step("denied")]).error)

    assert (is_stuck([step("denied"), repeat]), is_stuck([repeat, repeat])) == (False, True)


def test_a_stopped_turn_reports_how_far_it_got():
    assert stop_notice("after 2 steps", [step("ok", WRITE), step("failed")], None).content.splitlines()[:4] == [
        "I stopped after 2 steps.",
        "Done: write {}",
        'Failed: read {"a": 1, "b": 2}',
        "The last error: Gone.",
    ]
