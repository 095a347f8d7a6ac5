from datetime import UTC, datetime, timedelta

import pytest

from mnemobus.actors.lib.store.index.signatures import shortlist_size
from mnemobus.schemas import AddMemory, ImportMessages, PastMessage, RecordFilter, SearchMemory
from mnemobus.schemas.memory import ListRecords, ShowRecord
from tests.support.system import running_system, say

NOW = datetime.now(UTC)


async def tell(bus, *messages, **fields):
    """Import messages, each a text or a (text, fields) pair."""
    pairs = [(each, {}) if isinstance(each, str) else each for each in messages]
    past = [PastMessage(id=f"{text}{sorted(own.items())}", text=text, **{**fields, **own}) for text, own in pairs]
    await bus.ask(ImportMessages(past_messages=tuple(past)))


async def found(bus, text, k=10, **where):
    return [hit.text for hit in (await bus.ask(SearchMemory(text=text, k=k, where=RecordFilter(**where)))).hits]


def ago(days):
    return {"time": NOW - timedelta(days)}


@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("I live in Paris", "I moved to Berlin", "Where do I live?"),
        ("例会在周一上午", "例会改到周三下午了", "例会是什么时候？"),
    ],
)
@pytest.mark.parametrize("route", ["chat", "add", "import"])
async def test_a_correction_comes_first_however_it_was_told(system, route, earlier, later, question):
    for number, text in enumerate((earlier, "I like tea", later, "The printer is on the second floor")):
        if route == "import":
            await tell(system, (text, ago(40 - number)))
        else:
            await (say(system, text) if route == "chat" else system.ask(AddMemory(text=text)))

    assert (await found(system, question))[:2] == [later, earlier]
    assert (await say(system, question)).citations[0].text == later


async def test_a_replaced_value_stays_with_its_dates_and_answers_a_question_about_the_past(system):
    paris = await system.ask(AddMemory(text="I live in Paris"))
    berlin = await system.ask(AddMemory(text="I moved to Berlin"))
    old, new = (await system.ask(ShowRecord(id=berlin))).history

    assert (old.id, old.until, new.until) == (paris, new.since, None)
    assert [cited.id for cited in (await say(system, "Where do I live?")).citations] == [berlin]
    assert (await say(system, "Where did I live before?")).citations[0].id == paris


async def test_a_model_is_told_which_record_was_corrected(model_system, model):
    for text in ("I live in Paris", "I moved to Berlin"):
        await model_system.ask(AddMemory(text=text))
    await say(model_system, "Where do I live?")

    prompt = model.requests[0]["messages"][1]["content"]
    assert prompt.index("Berlin") < prompt.index("since corrected: I live in Paris")


async def test_two_likes_both_stand(system):
    await say(system, "I like tea", "I like jazz")

    for question in ("What do I like?", "Do I like tea or jazz?"):
        assert {cited.text for cited in (await say(system, question)).citations} == {"I like tea", "I like jazz"}
    assert [(each.kind, each.replaced_by) for each in await system.ask(ListRecords())][2:] == [("preference", None)] * 2


async def test_the_same_key_replaces_the_value_and_keeps_its_history(system):
    ids = [await system.ask(AddMemory(text=text, key="editor")) for text in ("vim", "emacs", "emacs", "vim")]

    assert ids[1] == ids[2] and await found(system, "editor") == ["vim"]
    assert [each.text for each in (await system.ask(ShowRecord(id=ids[0]))).history] == ["vim", "emacs", "vim"]


async def test_telling_it_twice_makes_one_fact(system):
    first = await system.ask(AddMemory(text="My desk is by the window."))
    await say(system, "my desk is by the window", "Remember that my desk is by the window")

    assert await system.ask(AddMemory(text="My desk  is by the window")) == first
    assert await found(system, "desk") == ["My desk is by the window."]


async def test_quotations_and_questions_never_become_answers(system):
    await say(system, "The boiler was serviced in March", "When was the boiler serviced?", "What is the wifi password?")

    assert len(await system.ask(ListRecords())) == 3
    assert (await say(system, "What is the wifi password?")).status == "abstained"
    assert len((await say(system, "When was the boiler serviced?")).citations) == 1


@pytest.mark.parametrize(
    ("told", "answerable", "near_miss"),
    [
        ("The wifi is called Heron5", "What is the wifi called?", "What is the wifi password?"),
        ("My uncle's birthday is 2 June", "When is my uncle's birthday?", "When is my aunt's birthday?"),
        ("My dog is called Rex", "我的狗叫什么？", "我的猫叫什么？"),
        ("前端用 React 写", "前端用什么写？", "后端用什么写？"),
        ("游泳课在城西体育馆", "游泳课在哪里上？", "游泳课多少钱？"),
    ],
)
async def test_a_near_miss_is_declined(system, told, answerable, near_miss):
    await system.ask(AddMemory(text=told))

    assert [(await say(system, each)).status for each in (answerable, near_miss)] == ["answered", "abstained"]


async def test_recency_settles_a_tie_but_buries_no_old_exact_match(system):
    await tell(
        system,
        ("Lunch was noodles", ago(2)),
        ("Lunch was noodles", ago(300)),
        ("Lunch was fine", ago(0)),
        ("The vault key is K-77", ago(2000)),
    )
    hits = (await system.ask(SearchMemory(text="noodles for lunch"))).hits

    assert [round((NOW - hit.time) / timedelta(1)) for hit in hits[:3]] == [2, 300, 0]
    assert hits[0].score - hits[1].score == pytest.approx(0.25 * 0.5 ** (2 / 30), abs=0.005)
    assert (await found(system, "vault key"))[0] == "The vault key is K-77"


async def test_dates_in_a_query_and_in_a_message_are_each_read_from_their_own_moment(system):
    def on(day):
        return {"time": datetime.fromisoformat(f"{day}T12:00+08:00")}

    await tell(
        system,
        ("I went hiking yesterday", on("2024-04-01")),
        ("I went hiking in the rain", on("2024-04-20")),
        ("I went hiking alone", on("2023-09-10")),
    )
    await tell(system, ("和客户开了会", ago(7)), ("和客户开了个短会", ago(60)), ("和客户开会了", ago(0)))

    assert (await found(system, "hiking in March 2024"))[0] == "I went hiking yesterday"
    assert (await found(system, "hiking in September"))[0] == "I went hiking alone"
    assert (await found(system, "上周和客户开会"))[0] == "和客户开了会"
    assert [cited.text for cited in (await say(system, "What did I say on 20 April 2024?")).citations] == [
        "I went hiking in the rain"
    ]


async def test_a_filter_applies_inside_the_index_however_many_better_matches_fail_it(system):
    await tell(system, *(f"deploy {number} done" for number in range(shortlist_size(0, 50) + 100)), project="busy")
    await tell(
        system,
        *(f"tea {number}" for number in range(150)),
        ("we shipped it", {"speaker": "Ada", **ago(9)}),
        project="quiet",
    )
    await system.ask(AddMemory(text="Releases need two reviews", category="rules"))

    assert (await found(system, "deploy done", project="quiet"))[0] == "we shipped it"
    assert len(await found(system, "deploy done", k=120, project="quiet")) == 120
    for where in ({"speaker": "Ada"}, {"until": NOW - timedelta(1)}):
        assert await found(system, "deploy", **where) == ["we shipped it"]
    for where in ({"category": "rules"}, {"kinds": ("fact",)}, {"origin": "add"}):
        assert await found(system, "deploy", **where) == ["Releases need two reviews"]


async def test_any_query_is_ordinary_text_and_reaches_only_its_own_users_records(system):
    await tell(system, "猫", "party 🎉", "NEAR the river", "to be or not to be")
    await tell(system.acting_as("other"), "猫 and the other's party 🎉")

    for query, first in (
        ("猫", "猫"),
        ("🎉", "party 🎉"),
        ('NEAR("river" AND) OR * ^ -x:y', "NEAR the river"),
        ("to be or not", "to be or not to be"),
    ):
        hits = await found(system, query)
        assert hits[0] == first and len(hits) == 4
    assert len(await found(system, '"')) == 4 and await found(system.acting_as("nobody"), "猫") == []


@pytest.mark.parametrize("settings", [{}, {"fusion": "rrf"}, {"rerank": True}], ids=["zscore", "rrf", "reranked"])
async def test_a_turn_is_found_by_the_question_before_it_and_by_its_speaker(home, settings):
    turns = [
        ("Ada", "Which instrument did you take up?"),
        ("Bo", "The oboe, last spring."),
        ("Ada", "Mine is still the drums."),
        ("Bo", "Shall we get lunch?"),
        ("Ada", "I already ate."),
    ]
    async with running_system(home, memory=settings) as bus:
        await tell(bus, *((text, {"speaker": name}) for name, text in turns), session="s")
        result = await bus.ask(SearchMemory(text="What instrument does Bo play?"))

    assert (result.hits[0].text, result.notice) == ("The oboe, last spring.", None)


async def test_correcting_one_thing_leaves_the_rest_of_a_record_standing(system):
    await say(system, "I like tea and I live in Paris.", "I moved to Berlin")

    assert (await say(system, "Where do I live?")).citations[0].text == "I moved to Berlin"
    assert [cited.text for cited in (await say(system, "Do I like tea?")).citations] == [
        "I like tea and I live in Paris."
    ]


async def test_a_value_is_found_by_its_key(system):
    await tell(system, *(f"The editorial meeting number {number}" for number in range(80)))
    await system.ask(AddMemory(text="zed", key="editor"))

    assert [cited.text for cited in (await say(system, "What is my editor?")).citations] == ["zed"]
