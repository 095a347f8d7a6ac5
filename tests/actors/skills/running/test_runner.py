from textwrap import dedent
from types import SimpleNamespace

import psutil
import pytest

from mnemobus.actors.skills import SkillContext, SkillProvider, skill
from mnemobus.schemas import AddMemory, Grant, ListSkills, RunSkill
from tests.support.installation import ROOT, is_running
from tests.support.once import once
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


@pytest.fixture(scope="module")
def sections(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skills")
    (folder / "mine.py").write_text(dedent(SKILLS))
    (folder / "broken.py").write_text("import no_such_module")
    (folder / "programs.toml").write_bytes(dedent(MANIFEST).replace("\n", "\r\n").encode("utf-8-sig"))
    return {"skills": {"paths": [str(folder)], "max_output_bytes": 2000}}


@once
async def mishaps(user, project):
    return SimpleNamespace(
        problems=" ".join((await user.ask(ListSkills())).problems),
        hung=await run(user, "hang", project, path="pid"),
        child=int((project / "pid").read_text()),
        crashed=await run(user, "crash", project),
        raised=await run(user, "divide", project, by=0),
        flooded=await run(user, "flood", project),
        mistyped=await run(user, "divide", project, by="x"),
        fine=await run(user, "divide", project, by=4),
    )


def test_a_skill_that_fails_to_load_is_named_with_the_cause(mishaps):
    assert "broken.py" in mishaps.problems and "no_such_module" in mishaps.problems
    assert "Did you mean 'effects'" in mishaps.problems


async def test_a_skill_that_hangs_is_stopped_with_its_children(mishaps):
    assert "stopped after 1 s" in mishaps.hung.error
    await until(lambda: not psutil.pid_exists(mishaps.child) or not is_running(psutil.Process(mishaps.child)))


def test_a_skill_that_fails_says_how(mishaps):
    assert "died" in mishaps.crashed.error and "mine.py, line" in mishaps.raised.error


def test_a_flood_of_output_is_cut_off(mishaps):
    assert (mishaps.flooded.truncated, len(mishaps.flooded.text)) == (True, 666)


def test_an_argument_of_the_wrong_type_is_refused(mishaps):
    assert "does not fit" in mishaps.mistyped.error


def test_a_skills_mishap_costs_only_itself(mishaps):
    assert mishaps.fine.output == 0.25


async def test_a_programs_arguments_never_meet_a_shell(user, project):
    said = await run(user, "say", project, text="$(touch x); `id` {text}")

    assert (said.text, list(project.iterdir())) == ("$(touch x); `id` {text}", [])


async def test_an_argument_cannot_pass_for_a_programs_option(user, project):
    assert "read as an option" in (await run(user, "say", project, text="--help")).error


@once
async def locker(user, project):
    async with Approver(user) as client:
        record = await user.ask(AddMemory(text="My locker is number 12"))
        return SimpleNamespace(record=record, reply=await client.send("look up my locker"), progress=client.progress)


def test_a_skill_searches_memory(locker):
    assert (locker.reply.content, locker.record in locker.reply.sources) == ("My locker is number 12", True)


def test_a_skill_reports_progress(locker):
    assert "searching" in locker.progress


@pytest.mark.parametrize(("name", "status", "marks"), [("charge", "unknown", "x"), ("refresh", "ok", "xx")])
async def test_a_call_cut_short_runs_again_only_if_that_is_safe(home, sections, project, name, status, marks):
    command = RunSkill(skill=name, arguments={"path": "marks"}, grant=Grant(root=str(project), mode="auto"))
    async with running_system(home, ["skills", "embedder"], **sections) as bus:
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


async def test_an_actor_offers_skills_for_as_long_as_it_runs(user, project):
    class Dice(SkillProvider):
        @skill(effects="none", examples=["roll 2 dice"])
        def roll(self, context: SkillContext, count: int) -> str:
            """Roll dice."""
            return f"{count} dice in {context.working_directory.name}"

    async with user.running(Dice()):
        assert (await do(user, "roll 3 dice")).content == "3 dice in project"

    assert "roll" not in [info.name for info in (await user.ask(ListSkills())).skills]
