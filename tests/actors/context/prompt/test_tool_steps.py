from mnemobus.actors.context.prompt.tool_steps import fit_steps, mask_step
from mnemobus.schemas import Citation, SkillRun
from mnemobus.schemas.model import ToolCall
from mnemobus.schemas.thinking import Step


def step(text, arguments="{}", status="ok", **fields):
    run = SkillRun(skill="t", arguments={}, status=status, text=text, **fields)
    return Step(content="", calls=(ToolCall(id="c", tool="t", arguments=arguments),), results=(run,))


def results(steps, budget):
    return [message.content for message in fit_steps(steps, [], budget, len)[0] if message.role == "tool"]


def test_a_long_result_loses_its_middle():
    [result] = results([step("开头" + "字" * 5000 + "结尾")], 600)

    assert all(text in result for text in ("开头", "characters left out", "结尾")) and len(result) < 600


def test_an_older_result_shrinks_more_than_the_latest():
    older, latest = results([step("a" * 5000), step("b" * 5000)], 2000)

    assert 2 * len(older) < len(latest)


def test_a_denial_is_told_apart_from_an_error():
    assert results([step("", status="denied", error="no"), step("", status="failed", error="no")], 999) == [
        "Denied: no",
        "Error: no",
    ]


def test_a_passage_that_a_tool_finds_again_keeps_its_number():
    old, new = Citation(id="a", source="s", text="Old"), Citation(id="b", source="s", text="New")
    messages, citable = fit_steps([step("", citations=(new, old))], [old], 999, len)

    assert citable == [old, new] and "[2] s: New\n[1] s: Old" in messages[1].content


def test_a_step_is_masked_throughout():
    assert "hunter22" not in str(mask_step(step("密码是hunter22", '{"password": "hunter22"}'), ()))
