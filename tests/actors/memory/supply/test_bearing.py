import pytest

from mnemobus.schemas import AddMemory
from mnemobus.schemas.capture import SUPPLY_CHARACTERS, BuildSupply
from tests.actors.memory.supply.talk import converse, in_project

RETRIES = (
    *(
        "The payment provider keeps blocking us with 429s. Can you look at the retry logic?",
        "I'll lower the retry budget to 5. Is that all right?",
    ),
    *("No, we measured their window. Seven fits, eight trips it.", "MAX_ATTEMPTS is now 7."),
)
REPORT = (
    "We are being rate-limited by the payment provider again, because we retry too often. Restore the retry budget."
)


async def supplied(bus, prompt):
    return (await bus.ask(BuildSupply(prompt=prompt))).text


@pytest.mark.engines("nats", "postgres")
async def test_the_passage_that_settled_it_is_given(system):
    async with in_project(system, "/srv/shop") as shop:
        await converse(shop, *RETRIES)

        assert "Seven fits, eight trips it." in await supplied(shop, REPORT)


async def test_an_amendment_follows_what_it_amends(shop):
    await converse(shop, *RETRIES)
    await converse(
        shop, "The provider widened its rate-limit window, so raise MAX_ATTEMPTS from 7 to 9.", "MAX_ATTEMPTS is now 9."
    )

    assert (await supplied(shop, REPORT)).split("\n")[-2].endswith("MAX_ATTEMPTS is now 9.")


async def test_the_rest_of_a_long_session_is_left_out(shop):
    others = (
        "Now make the footer links grey on the landing page, they stand out too much against the photo.",
        "The footer links are grey.",
    )
    await converse(shop, *RETRIES, *others * 4)

    assert "footer" not in await supplied(shop, REPORT) != ""


@pytest.mark.parametrize(
    "prompt", ["fix the typo in the README", "thanks, go on", "好的，继续", "给登录页加一个验证码"]
)
async def test_an_unrelated_prompt_gets_nothing(shop, prompt):
    await converse(shop, *RETRIES)

    assert await supplied(shop, prompt) == ""


async def test_a_long_conversation_is_cut_to_the_limit_and_keeps_its_end(shop):
    musing = "The retry budget for the payment provider could also depend on the backoff between attempts. " * 12
    await converse(shop, *[f"{number}. {musing}" for number in range(8)], *RETRIES[2:])
    text = await supplied(shop, REPORT)

    assert len(text) <= SUPPLY_CHARACTERS and "MAX_ATTEMPTS is now 7." in text


async def test_a_fact_is_given_as_it_stands_now(shop):
    old = await shop.ask(AddMemory(text="The staging database listens on port 5433."))
    await shop.ask(AddMemory(text="The staging database listens on port 6001.", replaces=old))
    text = await supplied(shop, "Point the tests at the staging database")

    assert ("6001" in text, "5433" in text) == (True, False)


async def test_a_personal_fact_goes_everywhere_and_a_projects_does_not(shop, blog):
    await converse(shop, "My GitHub handle is lin-dev.")
    await shop.ask(AddMemory(text="The staging database listens on port 5433."))

    assert "lin-dev" in await supplied(blog, "Add my GitHub handle to CODEOWNERS")
    assert await supplied(blog, "Point the tests at the staging database") == ""


async def test_one_repositorys_fact_does_not_replace_anothers(user, shop, tmp_path):
    (tmp_path / "wiki/.git").mkdir(parents=True)
    await shop.ask(AddMemory(text="The API listens on port 8080."))
    async with in_project(user, tmp_path / "wiki") as wiki:
        await wiki.ask(AddMemory(text="The API now listens on port 3000."))

    assert "8080" in await supplied(shop, "Which port does the API listen on?")


async def test_an_amendment_in_other_words_is_found(shop):
    await converse(
        shop, "How long should we cache product prices?", "Five minutes?", "No, too stale. Make it 90 seconds."
    )
    await converse(shop, "Change of plan: the price cache TTL is now 20 seconds.")

    assert "20 seconds" in await supplied(shop, "Product prices are stale, check the cache expiry")


async def test_a_project_is_found_among_much_talk_like_it_from_another(shop, blog):
    await converse(shop, *RETRIES)
    await converse(blog, *(f"{REPORT} ({number})" for number in range(90)))

    assert "Seven fits" in await supplied(shop, REPORT)
