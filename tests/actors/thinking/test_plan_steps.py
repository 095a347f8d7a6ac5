import json

import pytest

from mnemobus.actors.lib.reader.interpretation import Interpretation
from mnemobus.actors.thinking.plan_steps import follow, skill_priority
from mnemobus.schemas import Plan, SkillRun
from mnemobus.schemas.model import ToolCall
from mnemobus.schemas.plans import Intent, PlannedStep
from mnemobus.schemas.thinking import Situation, Step


def plan_of(score=1.0, is_remark=False, **arguments_by_skill):
    steps = tuple(
        PlannedStep(skill=name, arguments=arguments, score=score) for name, arguments in arguments_by_skill.items()
    )
    return Plan(
        steps=steps, candidates=(), intent=Intent(action="do", entities=(), template=""), reason="", is_remark=is_remark
    )


CHAIN = plan_of(load={}, mail={"files": [{"$output_of": 1}], "body": {"$text_of": 1}})


def after(status, content="do it", **fields):
    run = SkillRun(skill="load", arguments={}, status=status, **fields)
    step = Step(content="", calls=(ToolCall(id="step1", tool="load", arguments="{}"),), results=(run,))
    return follow(Situation(content=content, steps=(step,)), CHAIN)


@pytest.mark.parametrize(
    ("plan", "kind", "claim"),
    [
        (plan_of(remember={}), "request", "none"),
        (plan_of(load={}, is_remark=True), "statement", "none"),
        (plan_of(0.5, load={}), "question", "after memory"),
        (plan_of(0.95, load={}), "question", "first"),
        (plan_of(0.5, load={}), "request", "first"),
    ],
)
def test_skills_claim_a_message_by_how_surely_it_asks_for_them(plan, kind, claim):
    assert skill_priority(plan, Interpretation(kind, "")) == claim


def test_the_next_call_takes_what_the_last_one_gave():
    [call] = after("ok", output="a.csv", text="两行").calls

    assert (call.tool, json.loads(call.arguments)) == ("mail", {"files": ["a.csv"], "body": "两行"})


@pytest.mark.parametrize(
    ("content", "reply"), [("do it", "load failed: E1\nNot run: mail."), ("去做吧", "load 失败：E1\n未执行：mail。")]
)
def test_a_failure_is_told_in_the_requests_language_with_what_was_not_run(content, reply):
    thought = after("failed", content, error="E1")

    assert (thought.content, thought.calls, thought.error.code) == (reply, (), "skill_failed")


def test_a_denial_is_no_error():
    assert (after("denied").status, after("denied").error) == ("cancelled", None)
