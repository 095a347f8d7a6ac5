import time
from types import SimpleNamespace

import anyio
import pytest

from mnemobus.schemas import AgentReply, AnswerApproval, Grant, ListApprovals, RunSkill, UserMessage
from tests.support.once import once
from tests.support.system import Approver, run, running_system, say
from tests.support.waiting import until


async def test_a_path_outside_the_project_is_refused_through_a_link_too(user, project):
    (project.parent / "secret.txt").write_text("outside")
    (project / "link").symlink_to(project.parent)
    (project / "note.txt").symlink_to(project.parent / "secret.txt")
    refused = [
        await run(user, "file-read", project, path=path) for path in ("../secret.txt", "link/secret.txt", "note.txt")
    ]
    written = await run(user, "file-write", project, path="link/new.txt", content="x")

    assert {result.status for result in (*refused, written)} == {"refused"} and not (
        project.parent / "new.txt"
    ).exists()
    assert "No file has" in (await run(user, "file-search", project, query="outside")).text


@once
async def granted(user, project):
    async def write(content, **grant):
        arguments = {"path": "a.txt", "content": content}
        return await user.ask(
            RunSkill(skill="file-write", arguments=arguments, grant=Grant(root=str(project), **grant))
        )

    (project / "a.txt").write_text("old")
    seal = (await write("agreed")).seal
    statuses = [
        (await write("x", mode="auto", expires=time.time() - 1)).status,
        (await write("x", mode="auto", allowed=("file-*",), denied=("file-write",))).status,
        (await write("other", approval=seal)).status,
        (await write("agreed", approval=seal)).status,
    ]
    return SimpleNamespace(statuses=statuses, text=(project / "a.txt").read_text())


def test_a_grant_is_enforced(granted):
    assert granted.statuses[:2] == ["refused", "refused"]


def test_an_approval_covers_only_its_own_arguments(granted):
    assert (granted.statuses[2:], granted.text) == (["needs_approval", "ok"], "agreed\n")


async def test_each_mode_asks_by_the_table(user, project):
    (project / "old.txt").write_text("x")
    asks = {}
    for mode in ("auto", "supervised", "manual"):
        calls = [
            await run(user, "file-read", project, mode, path="old.txt"),
            await run(user, "file-write", project, mode, path=f"{mode}.txt", content="x"),
            await run(user, "file-write", project, mode, path="old.txt", content="x"),
            await run(user, "email", project, mode, to=["a@example.com"], body="x"),
        ]
        asks[mode] = [int(call.status == "needs_approval") for call in calls]

    assert asks == {"auto": [0, 0, 0, 1], "supervised": [0, 0, 1, 1], "manual": [1, 1, 1, 1]}


def overwrite(project):
    (project / "a.txt").write_text("old")
    return UserMessage(content='write "new" to a.txt', working_directory=str(project))


@once
async def restarted(home, project):
    async with running_system(home) as bus:
        turn = await bus.publish(overwrite(project), session="s")
        [waiting] = await until(lambda: bus.ask(ListApprovals()))
        greeting = await say(bus, "hello")
        of_another = await bus.acting_as("other").ask(ListApprovals())
    async with running_system(home) as bus:
        await bus.ask(AnswerApproval(approval_id=waiting.id, approve=True))
        late = await bus.ask(AnswerApproval(approval_id=waiting.id, approve=False))
        reply, _ = await bus.end_of_turn(turn, AgentReply)
    return SimpleNamespace(
        waiting=waiting,
        late=late,
        reply=reply,
        greeting=greeting,
        of_another=of_another,
        text=(project / "a.txt").read_text(),
    )


def test_a_question_survives_a_restart(restarted):
    assert (restarted.waiting.arguments["content"], restarted.reply.status, restarted.text) == (
        "new",
        "answered",
        "new\n",
    )


def test_the_first_answer_stands(restarted):
    assert restarted.late.state == "approved"


def test_a_waiting_question_holds_up_no_other_session(restarted):
    assert restarted.greeting.status == "noted"


def test_another_user_sees_no_waiting_question(restarted):
    assert restarted.of_another == ()


@pytest.mark.parametrize("ending", ["deny", "new message", "cancel"])
async def test_a_step_that_is_not_approved_never_runs(user, project, ending):
    async with Approver(user, session="s") as client, anyio.create_task_group() as tasks:
        tasks.start_soon(client.send, overwrite(project).content)
        [waiting] = await until(lambda: client.asked)
        if ending == "deny":
            await user.ask(AnswerApproval(approval_id=waiting.id, approve=False))
        else:
            await (client.cancel() if ending == "cancel" else say(user, "yes, I approve", session="s"))
    await user.caught_up("agent")

    assert (client.shown[0].status, await user.ask(ListApprovals())) == ("cancelled", ())
    assert (project / "a.txt").read_text() == "old"


async def test_writing_where_skills_are_loaded_from_always_needs_approval(home, project):
    async with running_system(home, ["embedder"], skills={"paths": [str(project / "skills")]}) as bus:
        assert (await run(bus, "file-write", project, path="skills/new.py", content="x")).status == "needs_approval"
