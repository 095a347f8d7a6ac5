import time
from textwrap import dedent

import anyio
import psutil
import pytest

from mnemobus.actors.skills import SkillContext, SkillProvider, skill
from mnemobus.schemas import (
    AddMemory,
    AgentReply,
    AnswerApproval,
    Grant,
    ListApprovals,
    ListSkills,
    RunSkill,
    UserMessage,
)
from tests.support.installation import ROOT, is_running
from tests.support.system import Approver, built_in, do, run, running_system, say
from tests.support.waiting import until

SKILLS = """
    import os, pathlib, subprocess, time
    from mnemobus.actors.skills import SkillContext, skill

    @skill(effects="none", timeout=1)
    def hang(path: pathlib.Path) -> str:
        "Never return."
        path.write_text(str(subprocess.Popen(["sleep", "600"]).pid))
        time.sleep(600)

    @skill(effects="none")
    def crash() -> str:
        "End the process."
        os._exit(9)

    @skill(effects="none")
    def divide(by: int) -> float:
        "Divide one."
        return 1 / by

    @skill(effects="none")
    def flood() -> str:
        "Return too much."
        return "字" * 5000

    @skill(effects="read", examples=["look up my locker"])
    async def locker(context: SkillContext) -> str:
        "Look up the locker."
        context.progress("searching")
        return (await context.asearch_memory("locker"))[0].text

    def once(path):
        with path.open("a") as file:
            file.write("x")
        while path.read_text() == "x":
            time.sleep(0.01)
        return "again"

    @skill(effects="write")
    def charge(path: pathlib.Path) -> str:
        "Charge a card."
        return once(path)

    @skill(effects="write", repeatable=True)
    def refresh(path: pathlib.Path) -> str:
        "Refresh a cache."
        return once(path)
"""
MANIFEST = """
    [[skill]]
    name = "say"
    description = "Print some text."
    command = ["printf", "%s", "{text}"]
    effects = "none"
    parameters = { text = { type = "string" } }

    [[skill]]
    name = "typo"
    description = "Has a misspelt key."
    command = ["true"]
    efects = "none"
"""


@pytest.fixture
def settings(tmp_path):
    folder = tmp_path / "skills"
    folder.mkdir()
    (folder / "mine.py").write_text(dedent(SKILLS))
    (folder / "broken.py").write_text("import no_such_module")
    (folder / "programs.toml").write_bytes(dedent(MANIFEST).replace("\n", "\r\n").encode("utf-8-sig"))
    return {"paths": [str(folder)], "max_output_bytes": 2000}


async def test_a_skill_that_hangs_crashes_floods_or_fails_to_import_costs_only_itself(home, settings, project):
    async with running_system(home, skills=settings) as bus:
        problems = " ".join((await bus.ask(ListSkills())).problems)
        hung, crashed = await run(bus, "hang", project, path="pid"), await run(bus, "crash", project)
        raised, flooded = await run(bus, "divide", project, by=0), await run(bus, "flood", project)
        mistyped, fine = await run(bus, "divide", project, by="x"), await run(bus, "divide", project, by=4)

    assert "broken.py" in problems and "no_such_module" in problems and "Did you mean 'effects'" in problems
    assert "stopped after 1 s" in hung.error and "died" in crashed.error and "mine.py, line" in raised.error
    assert (flooded.truncated, len(flooded.text), "does not fit" in mistyped.error, fine.output) == (
        True,
        666,
        True,
        0.25,
    )
    child = int((project / "pid").read_text())
    await until(lambda: not psutil.pid_exists(child) or not is_running(psutil.Process(child)))


async def test_a_programs_arguments_never_meet_a_shell(home, settings, project):
    async with running_system(home, skills=settings) as bus:
        said = await run(bus, "say", project, text="$(touch x); `id` {text}")
        option = await run(bus, "say", project, text="--help")

    assert (said.text, list(project.iterdir()), "read as an option" in option.error) == (
        "$(touch x); `id` {text}",
        [],
        True,
    )


async def test_a_skill_searches_memory_and_reports_progress(home, settings, project):
    async with running_system(home, skills=settings) as bus, Approver(bus) as client:
        record = await bus.ask(AddMemory(text="My locker is number 12"))
        reply = await client.send("look up my locker")

    assert (reply.content, record in reply.sources, "searching" in client.progress) == (
        "My locker is number 12",
        True,
        True,
    )


@pytest.mark.parametrize(("name", "status", "marks"), [("charge", "unknown", "x"), ("refresh", "ok", "xx")])
async def test_a_call_cut_short_runs_again_only_if_that_is_safe(home, settings, project, name, status, marks):
    command = RunSkill(skill=name, arguments={"path": "marks"}, grant=Grant(root=str(project), mode="auto"))
    async with running_system(home, ["skills"], skills=settings) as bus:
        async with bus.running(built_in("skills")):
            await bus.publish(command, event_id="call")
            await until(lambda: (project / "marks").exists() and (project / "marks").read_text())
        async with bus.running(built_in("skills")):
            result = await bus.ask(command, event_id="call")

    assert (result.status, (project / "marks").read_text()) == (status, marks)


async def test_the_example_skills_chain_by_type(home, project):
    async with running_system(home, skills={"paths": [str(ROOT / "examples" / "skills")]}) as bus:
        walk, size = await say(bus, "how long would it take to walk 26.2 miles"), await say(bus, "这个文件夹有多大")

    assert walk.content == "42.2 km\nAbout 8.4 hours on foot."
    assert size.content.endswith(str(project))


async def test_an_actor_offers_skills_for_as_long_as_it_runs(system, project):
    class Dice(SkillProvider):
        @skill(effects="none", examples=["roll 2 dice"])
        def roll(self, context: SkillContext, count: int) -> str:
            """Roll dice."""
            return f"{count} dice in {context.working_directory.name}"

    async with system.running(Dice()):
        assert (await do(system, "roll 3 dice")).content == "3 dice in project"

    assert "roll" not in [info.name for info in (await system.ask(ListSkills())).skills]


async def test_a_path_outside_the_project_is_refused_through_a_link_too(system, project):
    (project.parent / "secret.txt").write_text("outside")
    (project / "link").symlink_to(project.parent)
    (project / "note.txt").symlink_to(project.parent / "secret.txt")
    refused = [
        await run(system, "file-read", project, path=path) for path in ("../secret.txt", "link/secret.txt", "note.txt")
    ]
    written = await run(system, "file-write", project, path="link/new.txt", content="x")

    assert {each.status for each in (*refused, written)} == {"refused"} and not (project.parent / "new.txt").exists()
    assert "No file has" in (await run(system, "file-search", project, query="outside")).text


async def test_a_grant_is_enforced_and_an_approval_covers_only_its_own_arguments(system, project):
    async def write(content, **grant):
        arguments = {"path": "a.txt", "content": content}
        return await system.ask(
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

    assert (statuses, (project / "a.txt").read_text()) == (["refused", "refused", "needs_approval", "ok"], "agreed\n")


async def test_each_mode_asks_by_the_table(system, project):
    (project / "old.txt").write_text("x")
    asks = {}
    for mode in ("auto", "supervised", "manual"):
        calls = [
            await run(system, "file-read", project, mode, path="old.txt"),
            await run(system, "file-write", project, mode, path=f"{mode}.txt", content="x"),
            await run(system, "file-write", project, mode, path="old.txt", content="x"),
            await run(system, "email", project, mode, to=["a@example.com"], body="x"),
        ]
        asks[mode] = [int(each.status == "needs_approval") for each in calls]

    assert asks == {"auto": [0, 0, 0, 1], "supervised": [0, 0, 1, 1], "manual": [1, 1, 1, 1]}


def overwrite(project):
    (project / "a.txt").write_text("old")
    return UserMessage(content='write "new" to a.txt', working_directory=str(project))


async def test_a_question_survives_a_restart_and_the_first_answer_stands(home, project):
    async with running_system(home) as bus:
        turn = await bus.publish(overwrite(project), session="s")
        [waiting] = await until(lambda: bus.ask(ListApprovals()))
        assert (await say(bus, "hello")).status == "noted"
        assert await bus.acting_as("other").ask(ListApprovals()) == ()
    async with running_system(home) as bus:
        await bus.ask(AnswerApproval(approval_id=waiting.id, approve=True))
        late = await bus.ask(AnswerApproval(approval_id=waiting.id, approve=False))
        reply, _ = await bus.end_of_turn(turn, AgentReply)

    assert (waiting.arguments["content"], late.state, reply.status) == ("new", "approved", "answered")
    assert (project / "a.txt").read_text() == "new\n"


@pytest.mark.parametrize("ending", ["deny", "new message", "cancel"])
async def test_a_step_that_is_not_approved_never_runs(system, project, ending):
    async with Approver(system, session="s") as client, anyio.create_task_group() as tasks:
        tasks.start_soon(client.send, overwrite(project).content)
        [waiting] = await until(lambda: client.asked)
        if ending == "deny":
            await system.ask(AnswerApproval(approval_id=waiting.id, approve=False))
        else:
            await (client.cancel() if ending == "cancel" else say(system, "yes, I approve", session="s"))
    await system.caught_up("agent")

    assert (client.shown[0].status, await system.ask(ListApprovals())) == ("cancelled", ())
    assert (project / "a.txt").read_text() == "old"


async def test_writing_where_skills_are_loaded_from_always_needs_approval(home, project):
    async with running_system(home, skills={"paths": [str(project / "skills")]}) as bus:
        assert (await run(bus, "file-write", project, path="skills/new.py", content="x")).status == "needs_approval"
