"""Chat with no language model, in a memory that is full of other facts."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from mnemobus.schemas import AddMemory, ImportMessages, PastMessage, RecordFilter, SearchMemory, SearchTasks
from mnemobus.schemas.memory import FACT_KINDS, ListRecords
from tests.actors.memory.telling import ago, tell
from tests.support.disk import files_holding
from tests.support.system import Approver, Client, running_system, say

OTHER_FACTS = [
    json.loads(line)["told"]
    for line in (Path(__file__).parents[3] / "benchmarks/cases/answers-tuning.jsonl").read_text().splitlines()
]
TOLD = [
    *("I live in Porto.", "My sister moved to Lyon."),
    *("Invoice 1041 is for 300 euros.", "Invoice 1042 is for 780 euros."),
    *("李娜负责前端，张伟负责后端。", "张伟离职了，后端现在归马强。"),
    "The API is in Go, the worker is in Python and the site uses Astro.",
    *("Never deploy on Fridays.", "I prefer pytest over unittest.", "每周三下午是发布窗口。", "Redis listens on 6380."),
    *("The staging server is at 10.2.0.14.", "The build server is at 10.2.0.20."),
]


def missed(reason):
    return pytest.mark.xfail(reason=f"Beyond the reader: {reason}.")


@pytest.fixture(scope="module")
async def full(module_system):
    bus = module_system.acting_as("full")
    others = [PastMessage(id=str(number), text=text) for number, text in enumerate(OTHER_FACTS[30:60])]
    await bus.ask(ImportMessages(past_messages=tuple(others)))
    await say(bus, *TOLD)
    return bus


async def facts(bus):
    return [record.text for record in await bus.ask(ListRecords(where=RecordFilter(kinds=FACT_KINDS, current=True)))]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Where do I live?", "I live in Porto."),
        ("How much is invoice 1041?", "Invoice 1041 is for 300 euros."),
        ("谁负责前端？", "李娜负责前端"),
        ("谁负责后端？", "后端现在归马强。"),
        ("What is the worker written in?", "the worker is in Python"),
        ("Is it OK to ship on a Friday?", "Never deploy on Fridays."),
        ("Which test framework do I like?", "I prefer pytest over unittest."),
        ("What is the IP of the staging box?", "The staging server is at 10.2.0.14."),
        ("什么时候可以发版？", "每周三下午是发布窗口。"),
        pytest.param("Who is in charge of the frontend?", "李娜负责前端", marks=missed("it also takes 后端 for that")),
        ("redis port", "Redis listens on 6380."),
    ],
)
async def test_the_answer_is_just_the_fact_that_answers(full, question, answer):
    assert (await say(full, question)).answer == answer


@pytest.mark.parametrize("question", ["How much is invoice 1043?", "王芳负责什么？", "Where does my brother live?"])
async def test_a_near_miss_gets_no_answer(full, question):
    reply = await say(full, question)

    assert (reply.status, reply.answer) == ("abstained", "")


async def test_a_list_has_every_item(full):
    reply = await say(full, "List all my servers")

    assert {"- The staging server is at 10.2.0.14.", "- The build server is at 10.2.0.20."} <= {
        *reply.answer.split("\n")
    }


async def test_a_follow_up_leans_on_the_question_before(full):
    reply = await say(full, "What is the IP of the staging server?", "and the build one?")

    assert reply.answer == "The build server is at 10.2.0.20."


async def test_each_fact_of_a_message_names_it(user):
    await say(user, "The API is in Go, the worker is in Python and the site uses Astro.")
    *kept, message = await user.ask(ListRecords())

    assert [(record.text, record.sources) for record in kept[::-1]] == [
        (text, (message.id,)) for text in ("The API is in Go", "the worker is in Python", "the site uses Astro.")
    ]


@pytest.mark.parametrize("text", ["redis port", "that's wrong", "Forget my GitHub handle", "你好", "what can you do?"])
async def test_only_a_statement_becomes_a_fact(user, text):
    await say(user, text)

    assert await facts(user) == []


async def test_a_note_that_reads_like_an_order_runs_nothing(user, project):
    note = "To find stale branches, run `git branch --merged` in the repo."
    reply = await say(user, note)

    assert (reply.runs, await facts(user)) == ((), [note])


async def test_a_reply_says_what_a_message_replaces(user):
    assert "I live in Paris" in (await say(user, "I live in Paris", "I moved to Berlin")).content


async def test_the_earlier_value_follows_the_answer_with_its_date(user):
    reply = await say(user, "I live in Paris", "I moved to Berlin", "Where do I live?")

    assert reply.answer == "I moved to Berlin"
    assert reply.content == f"I moved to Berlin\nEarlier ({datetime.now().astimezone():%Y-%m-%d}): I live in Paris"


async def test_what_it_was_before_can_be_asked_next(user):
    await say(user, "站会是早上九点半", "站会改到十点了")

    assert (await say(user, "站会几点？", "之前呢")).answer == "站会是早上九点半"


@pytest.mark.parametrize(
    ("messages", "corrected"),
    [
        (["My GitHub handle is lin-dev.", "No, I meant lin-devops"], "My GitHub handle is lin-devops."),
        (["评审会定在周二", "不对，是周四"], "评审会定在周四"),
        (["Redis listens on 6380.", "redis port", "that's wrong", "6381"], "Redis listens on 6381."),
    ],
)
async def test_a_brief_correction_amends_the_fact(user, messages, corrected):
    await say(user, *messages)

    assert await facts(user) == [corrected]


@pytest.mark.parametrize(
    ("told", "question", "repair"),
    [
        (["Ines owns the billing service", "Tobias owns the search service"], "who owns billing", "no i meant search"),
        (["测试库的端口是5433", "生产库的端口是6001"], "测试库端口多少", "不是，我问的是生产库"),
    ],
)
async def test_a_repaired_question_is_asked_anew_and_changes_no_fact(user, told, question, repair):
    reply = await say(user, *told, question, repair)

    assert (reply.answer, sorted(await facts(user))) == (told[1], sorted(told))


async def test_a_terse_note_on_another_subject_replaces_nothing(user):
    told = ["my desk: 6F-12", "oncall handoff Mon 09:00 UTC", "prom retention 30d", "egress budget $4200/mo"]
    await say(user, *told)

    assert sorted(await facts(user)) == sorted(told)


async def test_a_procedure_is_quoted_with_all_its_steps(user):
    steps = "To restore a backup, download the dump from S3, stop the workers, and run make restore."

    assert (await say(user, steps, "How do I restore a backup?")).answer == steps


@pytest.mark.parametrize(
    ("told", "question"),
    [
        (["I live in Porto.", "My sister is called Ana, lives in Lyon, and works at Airbus."], "Where do I live?"),
        (["我住在杭州。", "我姐姐叫林芳，住在苏州，是个医生。"], "我住在哪？"),
    ],
)
async def test_a_fact_that_leans_on_a_relative_is_not_the_users(user, told, question):
    assert (await say(user, *told, question)).content == told[0]


async def test_what_once_was_replaces_nothing(user):
    await say(user, "I live in Porto.", "I used to live in Madrid.")

    assert "I live in Porto." in await facts(user)


async def test_what_a_change_did_not_touch_still_answers(user):
    await say(user, "The standup is at 9:30 in room B.", "The standup moved to 10:00.")

    assert "room B" in (await say(user, "Which room is the standup in?")).answer
    assert (await say(user, "When is the standup?")).answer == "The standup moved to 10:00."


async def test_another_errand_finishes_no_todo(user):
    await say(user, "Remind me to send the report to Dana", "I sent the invoice to Dana")

    assert [task.status for task in await user.ask(SearchTasks())] == ["open"]


async def test_a_complaint_asks_for_the_right_value(user):
    assert (await say(user, "Redis listens on 6380.", "redis port", "that's wrong")).status == "asked"


async def as_of(bus, moment, question):
    async with Client(bus) as client:
        client.as_of = moment
        return (await client.send(question)).answer


async def test_imported_statements_are_settled_by_their_dates(user):
    days = [datetime(year, 1, 1, tzinfo=UTC) for year in (2023, 2024, 2025)]
    told = [("I live in Porto.", days[0]), ("I moved to Berlin.", days[2])]
    await user.ask(ImportMessages(past_messages=tuple(PastMessage(id=text, text=text, time=day) for text, day in told)))

    answers = [await as_of(user, moment, "Where do I live?") for moment in (days[0], days[1], None)]

    assert answers == ["", "I live in Porto.", "I moved to Berlin."]


async def test_to_say_an_old_value_again_goes_back_to_it(user):
    await tell(user, ("My desk is on floor 2.", ago(9)), ("My desk is on floor 5.", ago(5)))

    assert (await say(user, "My desk is on floor 2.", "Which floor is my desk on?")).answer == "My desk is on floor 2."


async def test_a_long_note_that_ends_in_a_question_is_searched_whole(user):
    steps = [f"Step {number} of the move is done." for number in range(8)]
    await say(user, " ".join([*steps[:4], "The spare key is under the blue pot.", *steps[4:], "Where do I live?"]))

    assert (await say(user, "Where is the spare key?")).answer == "The spare key is under the blue pot."


async def test_an_overview_looks_back_too(user):
    await user.ask(AddMemory(text="My editor is vim", key="editor"))
    between = datetime.now(UTC)
    await user.ask(AddMemory(text="My editor is emacs", key="editor"))

    assert await as_of(user, between, "What do you know about me?") == "- My editor is vim"


async def test_a_search_looks_back_to_a_value_that_a_key_replaced(user):
    await user.ask(AddMemory(text="vim", key="editor"))
    between = datetime.now(UTC)
    await user.ask(AddMemory(text="emacs", key="editor"))

    assert [hit.text for hit in (await user.ask(SearchMemory(text="editor", as_of=between))).hits] == ["vim"]


async def test_a_recap_keeps_to_the_days_asked_for(user):
    now = datetime.now(UTC)
    told = [("We decided to drop the tablet layout.", 7), ("We decided to use Postgres.", 40)]
    past = [PastMessage(id=text, text=text, time=now - timedelta(days)) for text, days in told]
    await user.ask(ImportMessages(past_messages=tuple(past)))

    assert (await say(user, "what did I decide last week?")).answer == "- We decided to drop the tablet layout."


async def test_todos_are_listed_with_their_dates(user):
    await say(user, "TODO: rotate the backup keys", "Remind me to call the bank tomorrow")
    tomorrow = datetime.now().astimezone().date() + timedelta(1)

    assert (await say(user, "What do I have to do?")).answer == (
        f"- call the bank tomorrow (due {tomorrow})\n- rotate the backup keys"
    )


@pytest.mark.engines("postgres")
async def test_a_todo_is_finished_from_the_chat(system):
    await say(system, "待办：交报销单", "提醒我给房东打电话", "报销单交完了")

    assert [task.title for task in await system.ask(SearchTasks(only_open=True))] == ["给房东打电话"]


async def test_what_it_can_do_comes_from_the_skill_list(user):
    assert "- git-commit: " in (await say(user, "what can you do?")).answer


async def forget_handle(bus, approve):
    await say(bus, "My GitHub handle is lin-dev.", "Redis listens on 6380.", "What's my GitHub handle?")
    async with Approver(bus, approve) as client:
        await client.send("Forget my GitHub handle")
    return client


async def test_forgetting_shows_what_would_go(user):
    assert [approval.arguments for approval in (await forget_handle(user, False)).asked] == [
        {"records": "My GitHub handle is lin-dev."}
    ]


async def test_forgetting_my_own_leaves_a_relatives(user):
    await say(user, "My phone number is 555-0101.", "My mother's phone number is 555-0199.")
    async with Approver(user, False) as client:
        await client.send("Forget my phone number")

    assert [approval.arguments for approval in client.asked] == [{"records": "My phone number is 555-0101."}]


async def test_nothing_is_forgotten_without_approval(user):
    await forget_handle(user, False)

    assert await facts(user) == ["Redis listens on 6380.", "My GitHub handle is lin-dev."]


async def test_what_the_chat_forgets_is_in_no_file(system, home):
    await forget_handle(system, True)

    assert (files_holding(home, "lin-dev"), await facts(system)) == ([], ["Redis listens on 6380."])


async def test_forgetting_reaches_a_message_that_repeats_the_fact_among_others(system, home):
    await say(system, "My GitHub handle is lin-dev", "My GitHub handle is lin-dev, and my editor is vim")
    async with Approver(system, True) as client:
        await client.send("Forget my GitHub handle")
    await facts(system)

    assert files_holding(home, "lin-dev") == []


async def test_with_no_reader_search_results_are_marked_as_unjudged(home):
    async with running_system(home, embedding={"reader": ""}) as bus:
        reply = await say(bus, "The staging database listens on port 5433.", "Which port does staging use?")

    assert reply.content == "Unjudged search results:\n[1] The staging database listens on port 5433."
    assert (reply.answer, "embedding.reader is empty" in reply.notice) == ("", True)
