from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import routing_data
from mnemobus.actors.lib.language.entities import find_entities
from mnemobus.actors.skills.planning.request_parser import parse_in_folder
from mnemobus.schemas import Forget, ListSkills, PlanSkills, TeachSkill
from mnemobus.schemas.plans import ListRoutings, RateRouting
from tests.support.disk import files_holding
from tests.support.system import do, running_system, say

DA, RG = "data-analyzer", "report-gen"


async def plan(bus, text, folder=None, **options):
    return await bus.ask(PlanSkills(text=text, working_directory=folder and str(folder), **options), timeout=300)


def names(planned):
    return [step.skill for step in planned.steps]


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("上个月的数据", "date", {"start": "2026-04-01", "end": "2026-04-30"}),
        ("sales last quarter", "date", {"start": "2026-01-01", "end": "2026-03-31"}),
        ("from 2026-03-01 to 2026-03-09", "date", {"start": "2026-03-01", "end": "2026-03-09"}),
        ("分析一下华东 销售.csv吧", "path", "华东 销售.csv"),
        ('read "my notes/a b.txt"', "path", "my notes/a b.txt"),
        ("发给li.lei@example.com。", "email", "li.lei@example.com"),
        ("销量前五", "number", 5),
        ("做成Excel", "format", "xlsx"),
    ],
)
def test_an_entity_is_found_with_its_value(text, kind, value):
    found = find_entities(text, date(2026, 5, 20), lambda name: name == "华东 销售.csv")

    assert [(each.type, each.value) for each in found] == [(kind, value)]


PIECES = [
    "分析",
    "然后",
    "别",
    " and ",
    "，",
    '"',
    "a.csv",
    "/",
    "~",
    "\0",
    "2026-",
    "13月",
    "31日",
    " to ",
    "@",
    "1)",
    "之前",
    "先",
    "x" * 300,
    "记住",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), min_size=1, max_size=14).map("".join))
def test_any_sentence_is_read_with_entities_that_quote_it(text):
    reading = parse_in_folder(PlanSkills(text=text, working_directory="/"), {})

    assert all(text[each.start : each.end] == each.text for each in reading.intent.entities) and reading.parts


async def test_a_chain_holds_what_was_asked_for_and_what_that_needs(system, project):
    (project / "sales.csv").write_text("date,amount\n")
    wanted = {
        "分析销售数据": [DA],
        "make a PDF report of sales.csv": [DA, RG],
        "analyze sales.csv, make a report and email it to a@example.com": [DA, RG, "email"],
        "分析sales.csv，不用出报告，直接把结果发给a@example.com": [DA, "email"],
        "generate the sales report, but don't email it": [DA, RG],
        "Don't send the report": [],
        "别发邮件": [],
        "what does report-gen do?": [],
        "book me a flight to Lima": [],
    }

    assert {text: names(await plan(system, text, project)) for text in wanted} == wanted


async def test_arguments_come_from_entities_files_and_earlier_steps(system, project):
    (project / "销售明细.csv").write_text("日期,金额\n")
    (project / "staff.csv").write_text("name,age\n")
    planned = await plan(
        system,
        "analyze today's sales, export it as Excel and mail it to a@example.com",
        project,
        time_zone="Pacific/Kiritimati",
    )
    analyse, report, mail = (step.arguments for step in planned.steps)
    today = str(datetime.now(UTC).astimezone(ZoneInfo("Pacific/Kiritimati")).date())

    assert (analyse["path"], analyse["period"]) == ("销售明细.csv", {"start": today, "end": today})
    assert report == {"analysis": {"$output_of": 1}, "format": "xlsx"}
    assert mail == {"to": ["a@example.com"], "attachments": [{"$output_of": 2}]}
    assert (planned.intent.action, planned.intent.template[:14], len(planned.candidates)) == (
        "analyze",
        "analyze {date}",
        5,
    )


@pytest.mark.parametrize(("split", "least"), [("tuning", 0.93), ("held-out", 0.9)])
async def test_the_labelled_requests_are_planned_rightly(system, split, least):
    cases = routing_data.built_in(split).cases[:190]
    right = [(bool(steps), names(await plan(system, text)) == steps) for text, steps in cases if len(steps) != 1]

    for acts in (True, False):
        own = [is_right for has_steps, is_right in right if has_steps == acts]
        assert sum(own) / len(own) >= least


async def test_what_is_missing_is_asked_for_and_the_answer_completes_the_plan(system, project):
    for name, amount in (("sales-east.csv", 5), ("sales-west.csv", 7)):
        (project / name).write_text(f"item,amount\npen,{amount}\n")
    asked = await do(system, "analyze the sales data")
    answered = await do(system, "analyze the sales data", "the second one")
    no_address = await do(system, "make a report on sales-east.csv and email it")

    assert (asked.status, asked.runs, "sales-east.csv" in asked.content) == ("asked", (), True)
    assert answered.runs[0].output["value"] == 7
    assert (no_address.status, no_address.runs, "email address" in no_address.content) == ("asked", (), True)


async def test_a_near_tie_is_asked_about_once(home, tmp_path):
    twins = routing_data.RoutingSet(
        {name: ("Show the forecast.", ["what is the weather"]) for name in ("met-one", "met-two")}, []
    )
    async with running_system(
        home, skills={"paths": [str(twins.write_manifest(tmp_path / "s.toml"))], "builtin": False}
    ) as bus:
        asked = await do(bus, "what is the weather")
        answered = await do(bus, "what is the weather", "met-two")

        assert (asked.status, answered.runs[0].skill) == ("asked", "met-two")
        assert names(await plan(bus, "what is the weather")) == ["met-two"]


async def test_teaching_and_feedback_change_the_next_routing_for_that_user_alone(system, project):
    assert await system.ask(TeachSkill(text="take stock of the place", steps=("file-list",)))
    assert not await system.ask(TeachSkill(text="Take stock of the place.", steps=("file-list",)))
    assert names(await plan(system, "please take stock of the place now")) == ["file-list"]
    assert names(await plan(system.acting_as("other"), "take stock of the place")) == []

    await do(system, "list the files")
    [routing] = await system.ask(ListRoutings())
    await system.ask(RateRouting(turn=routing.turn, good=False))

    assert (routing.outcome, names(routing.plan), (await system.ask(ListRoutings()))[0].feedback) == (
        "ok",
        ["file-list"],
        "bad",
    )
    assert names(await plan(system, "list the files")) == []


async def test_a_forgotten_turn_takes_its_routing_its_calls_and_its_lesson(system, project, home):
    await do(system, 'search the files for "zanzibar-77"')
    [routing] = await system.ask(ListRoutings())
    await system.ask(RateRouting(turn=routing.turn, good=True))
    assert files_holding(home, "zanzibar-77")
    await system.ask_all(Forget(ids=(routing.turn,)))

    assert (await system.ask(ListRoutings()), files_holding(home, "zanzibar-77")) == ((), [])


async def test_links_come_from_signatures_and_count_what_worked(system, project):
    (project / "sales.csv").write_text("item,amount\npen,5\n")
    await do(system, "make a Markdown report of sales.csv")
    best = (await system.ask(ListSkills(name=RG))).links[0]

    assert (best.source, best.target, best.worked) == (DA, RG, 1)


async def test_without_the_embedder_it_routes_by_words_and_says_so(home):
    async with running_system(home, ["embedder"]) as bus:
        planned = await plan(bus, "list the files in this folder")

    assert (names(planned), "words alone" in planned.notice) == (["file-list"], True)


OWN_SKILLS = """
from pathlib import Path
from typing import Literal
from mnemobus.actors.skills import skill

Currency = Literal["USD", "EUR"]

@skill(effects="none", examples=["convert 10 USD to EUR"])
def exchange(amount: float, source: Currency, target: Currency) -> str:
    "Convert money between currencies."

@skill(effects="none", examples=["split the bill", "split 90 dollars among 3 people", "平摊一下餐费"])
def split_bill(amount: float, people: int) -> str:
    "Split a bill."

@skill(effects="none", examples=["查一下{city}的天气", "what's the weather in {city}"])
def weather(city: str) -> str:
    "Show the weather."

@skill(effects="write", examples=["add a todo: {title}"])
def add_todo(title: str) -> str:
    "Add a todo."

@skill(effects="read", examples=["count the lines of code"])
def count_lines(folder: Path) -> int:
    "Count the lines of code in a folder."

@skill(effects="read", examples=["measure the disk space"])
def disk_space(folder: Path = Path(".")) -> int:
    "Measure the disk space that a folder takes."
"""


async def test_a_value_goes_to_the_parameter_that_its_words_point_at(home, project):
    (project / "own.py").write_text(OWN_SKILLS)
    wanted = {
        "convert 50 EUR to USD": {"amount": 50, "source": "EUR", "target": "USD"},
        "split the bill: 4 people, 200 dollars": {"amount": 200, "people": 4},
        "split the bill among 5 people": {"people": 5},
        "帮我查一下明天上海的天气": {"city": "上海"},
        "what's the weather in New York tomorrow": {"city": "New York"},
        "add a todo: email the report to bob@example.com": {"title": "email the report to bob@example.com"},
        "count the lines of code for backend": {"folder": "backend"},
        "count the lines of code for frontend": {},
        "count the lines of code for code": {"folder": "code"},
        "count the lines of code in code": {"folder": "code"},
        "count the lines of backend": {"folder": "backend"},
        "measure the disk space for backend": {"folder": "backend"},
    }
    (project / "backend").mkdir()
    (project / "code").mkdir()
    async with running_system(home, skills={"paths": [str(project / "own.py")]}) as bus:
        assert {text: (await plan(bus, text, project)).steps[0].arguments for text in wanted} == wanted
        assert (await say(bus, "We split the bill 3 ways, 90 dollars")).status == "noted"


async def test_no_part_of_a_request_is_dropped_in_silence(system, project):
    (project / "a.csv").write_text("date,amount\n")
    both = await plan(system, "analyze a.csv and make a PDF and an Excel report", project)
    other = await plan(system, "分析a.csv，不要PDF，要Excel", project)
    copied = await plan(system, "email a.csv to a@example.com, cc b@example.com, but not to c@example.com", project)
    conditional = await plan(system, "analyze a.csv and if revenue dropped email a@example.com", project)

    assert [step.arguments.get("format") for step in (*both.steps, *other.steps)] == [None, "pdf", "xlsx", None, "xlsx"]
    assert (copied.steps[0].arguments["to"], copied.steps[0].arguments["cc"]) == (["a@example.com"], ["b@example.com"])
    assert (names(conditional), "if revenue dropped" in conditional.notice) == ([DA], True)
    assert "b.csv" in (await plan(system, "analyze a.csv and b.csv", project)).notice


@pytest.mark.parametrize(("follow_up", "value"), [("only East", 5), ("按商品分组", 12), ("那昨天呢", 100)])
async def test_a_follow_up_keeps_the_file_and_the_period(system, project, follow_up, value):
    today = datetime.now().astimezone().date()
    (project / "sales.csv").write_text(
        f"date,region,amount\n{today},East,5\n{today},West,7\n{today - timedelta(1)},East,100\n"
    )

    assert (await say(system, "analyze today's sales", follow_up)).runs[0].output["value"] == value


async def test_a_question_that_was_never_shown_takes_no_answer(system, project):
    reply = await say(system, "邮件是老板的事", "boss@example.com", "我喜欢深色主题")

    assert (reply.status, reply.runs) == ("noted", ())
