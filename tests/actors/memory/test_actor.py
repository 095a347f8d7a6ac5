from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from mnemobus.actors.lib.store.index.signatures import shortlist_size
from mnemobus.schemas import AddMemory, SearchMemory
from mnemobus.schemas.memory import ListRecords, ShowRecord
from tests.actors.memory.telling import NOW, OTHERS, ago, found, tell
from tests.support.once import once
from tests.support.system import running_system, say


@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("I live in Paris", "I moved to Berlin", "Where do I live?"),
        ("例会在周一上午", "例会改到周三下午了", "例会是什么时候？"),
    ],
)
@pytest.mark.parametrize("route", ["chat", "add", "import"])
async def test_a_correction_comes_first_however_it_was_told(user, route, earlier, later, question):
    for number, text in enumerate((earlier, "I like tea", later, "The printer is on the second floor")):
        if route == "import":
            await tell(user, (text, ago(40 - number)))
        else:
            await (say(user, text) if route == "chat" else user.ask(AddMemory(text=text)))

    assert (await found(user, question))[:2] == [later, earlier]
    assert (await say(user, question)).citations[0].text == later


@once
async def moved(user):
    paris = await user.ask(AddMemory(text="I live in Paris"))
    berlin = await user.ask(AddMemory(text="I moved to Berlin"))
    old, new = (await user.ask(ShowRecord(id=berlin))).history
    return SimpleNamespace(
        paris=paris,
        berlin=berlin,
        old=old,
        new=new,
        now=await say(user, "Where do I live?"),
        before=await say(user, "Where did I live before?"),
    )


def test_a_replaced_value_stays_with_its_dates(moved):
    assert (moved.old.id, moved.old.until, moved.new.until) == (moved.paris, moved.new.since, None)


def test_only_the_new_value_answers_a_question_about_the_present(moved):
    assert [cited.id for cited in moved.now.citations] == [moved.berlin]


def test_a_replaced_value_answers_a_question_about_the_past(moved):
    assert moved.before.citations[0].id == moved.paris


async def test_a_model_is_told_which_record_was_corrected(model_user, scripted):
    for text in ("I live in Paris", "I moved to Berlin"):
        await model_user.ask(AddMemory(text=text))
    await say(model_user, "Where do I live?")

    prompt = scripted.requests[0]["messages"][1]["content"]
    assert prompt.index("Berlin") < prompt.index("since corrected: I live in Paris")


async def test_two_likes_both_stand(user):
    await say(user, "I like tea", "I like jazz")

    for question in ("What do I like?", "Do I like tea or jazz?"):
        assert {cited.text for cited in (await say(user, question)).citations} == {"I like tea", "I like jazz"}
    assert [(record.kind, record.replaced_by) for record in await user.ask(ListRecords())][2:] == [
        ("preference", None)
    ] * 2


@once
async def editors(user):
    ids = [await user.ask(AddMemory(text=text, key="editor")) for text in ("vim", "emacs", "emacs", "vim")]
    return SimpleNamespace(
        ids=ids, current=await found(user, "editor"), history=(await user.ask(ShowRecord(id=ids[0]))).history
    )


def test_the_same_key_replaces_the_value(editors):
    assert editors.current == ["vim"]


def test_the_same_value_again_is_the_same_record(editors):
    assert editors.ids[1] == editors.ids[2]


def test_a_key_keeps_its_history(editors):
    assert [version.text for version in editors.history] == ["vim", "emacs", "vim"]


async def test_telling_it_twice_makes_one_fact(user):
    first = await user.ask(AddMemory(text="My desk is by the window."))
    await say(user, "my desk is by the window", "Remember that my desk is by the window")

    assert await user.ask(AddMemory(text="My desk  is by the window")) == first
    assert await found(user, "desk") == ["My desk is by the window."]


@once
async def asked_before(user):
    await say(user, "The boiler was serviced in March", "When was the boiler serviced?", "What is the wifi password?")
    return SimpleNamespace(
        records=await user.ask(ListRecords()),
        wifi=await say(user, "What is the wifi password?"),
        boiler=await say(user, "When was the boiler serviced?"),
    )


def test_a_question_never_becomes_an_answer(asked_before):
    assert asked_before.wifi.status == "abstained"


def test_a_quotation_never_becomes_an_answer(asked_before):
    assert (len(asked_before.records), len(asked_before.boiler.citations)) == (3, 1)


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
async def test_a_near_miss_is_declined(user, told, answerable, near_miss):
    await user.ask(AddMemory(text=told))

    assert [(await say(user, question)).status for question in (answerable, near_miss)] == ["answered", "abstained"]


async def test_recency_settles_a_tie_but_buries_no_old_exact_match(user):
    await tell(
        user,
        ("Lunch was noodles", ago(2)),
        ("Lunch was noodles", ago(300)),
        ("Lunch was fine", ago(0)),
        ("The vault key is K-77", ago(2000)),
    )
    hits = (await user.ask(SearchMemory(text="noodles for lunch"))).hits

    assert [round((NOW - hit.time) / timedelta(1)) for hit in hits[:3]] == [2, 300, 0]
    assert hits[0].score - hits[1].score == pytest.approx(0.25 * 0.5 ** (2 / 30), abs=0.005)
    assert (await found(user, "vault key"))[0] == "The vault key is K-77"


def on(day):
    return {"time": datetime.fromisoformat(f"{day}T12:00+08:00")}


@once
async def diary(user):
    await tell(
        user,
        ("I went hiking yesterday", on("2024-04-01")),
        ("I went hiking in the rain", on("2024-04-20")),
        ("I went hiking alone", on("2023-09-10")),
    )
    await tell(user, ("和客户开了会", ago(7)), ("和客户开了个短会", ago(60)), ("和客户开会了", ago(0)))
    best = {
        query: (await found(user, query))[0]
        for query in ("hiking in March 2024", "hiking in September", "上周和客户开会")
    }
    return SimpleNamespace(best=best, of_a_day=await say(user, "What did I say on 20 April 2024?"))


def test_a_date_in_a_message_is_read_from_when_it_was_said(diary):
    assert diary.best["hiking in March 2024"] == "I went hiking yesterday"


def test_a_month_without_a_year_may_be_of_any_year(diary):
    assert diary.best["hiking in September"] == "I went hiking alone"


def test_a_date_in_a_query_is_read_from_today(diary):
    assert diary.best["上周和客户开会"] == "和客户开了会"


def test_a_question_about_a_day_is_answered_with_what_was_said_then(diary):
    assert [cited.text for cited in diary.of_a_day.citations] == ["I went hiking in the rain"]


async def test_a_filter_applies_inside_the_index_however_many_better_matches_fail_it(user):
    await tell(user, *(f"deploy {number} done" for number in range(shortlist_size(0, 50) + 100)), project="busy")
    await tell(
        user,
        *(f"tea {number}" for number in range(150)),
        ("we shipped it", {"speaker": "Ada", **ago(9)}),
        project="quiet",
    )
    await user.ask(AddMemory(text="Releases need two reviews", category="rules"))

    assert (await found(user, "deploy done", project="quiet"))[0] == "we shipped it"
    assert len(await found(user, "deploy done", k=120, project="quiet")) == 120
    for where in ({"speaker": "Ada"}, {"until": NOW - timedelta(1)}):
        assert await found(user, "deploy", **where) == ["we shipped it"]
    for where in ({"category": "rules"}, {"kinds": ("fact",)}, {"origin": "add"}):
        assert await found(user, "deploy", **where) == ["Releases need two reviews"]


FIRST_HITS = {
    "猫": "猫",
    "🎉": "party 🎉",
    'NEAR("river" AND) OR * ^ -x:y': "NEAR the river",
    "to be or not": "to be or not to be",
}


@once
async def odd_searches(user):
    await tell(user, "猫", "party 🎉", "NEAR the river", "to be or not to be")
    await tell(user.acting_as("other"), "猫 and the other's party 🎉")
    hits = {query: await found(user, query) for query in (*FIRST_HITS, '"')}
    return SimpleNamespace(hits=hits, of_nobody=await found(user.acting_as("nobody"), "猫"))


def test_any_query_is_ordinary_text(odd_searches):
    assert {query: odd_searches.hits[query][0] for query in FIRST_HITS} == FIRST_HITS


def test_a_query_reaches_only_its_own_users_records(odd_searches):
    assert {len(hits) for hits in odd_searches.hits.values()} == {4}
    assert odd_searches.of_nobody == []


@pytest.mark.parametrize("settings", [{}, {"fusion": "rrf"}, {"rerank": True}], ids=["zscore", "rrf", "reranked"])
async def test_a_speakers_answer_is_found_by_the_question_before_it(home, settings):
    turns = [
        ("Ada", "Which instrument did you take up?"),
        ("Bo", "The oboe, last spring."),
        ("Ada", "Mine is still the drums."),
        ("Bo", "Shall we get lunch?"),
        ("Ada", "I already ate."),
    ]
    async with running_system(home, OTHERS, memory=settings) as bus:
        await tell(bus, *((text, {"speaker": name}) for name, text in turns), session="s")
        result = await bus.ask(SearchMemory(text="What instrument does Bo play?"))

    assert (result.hits[0].text, result.notice) == ("The oboe, last spring.", None)


async def test_correcting_one_thing_leaves_the_rest_of_a_record_standing(user):
    await say(user, "I like tea and I live in Paris.", "I moved to Berlin")

    assert (await say(user, "Where do I live?")).citations[0].text == "I moved to Berlin"
    assert [cited.text for cited in (await say(user, "Do I like tea?")).citations] == ["I like tea"]


async def test_a_value_is_found_by_its_key(user):
    await tell(user, *(f"The editorial meeting number {number}" for number in range(80)))
    await user.ask(AddMemory(text="zed", key="editor"))

    assert [cited.text for cited in (await say(user, "What is my editor?")).citations] == ["zed"]
