import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from mnemobus.bus.home import Home
from mnemobus.bus.spool import spooled
from tests.support.disk import files_holding
from tests.support.installation import installation, is_running, wait_for

pytestmark = pytest.mark.long

DECISION = "We decided that failed webhook deliveries are retried exactly 7 times, and then parked."
RELATED = "Webhook deliveries keep retrying forever. Fix the retry limit."


def turn(cli, folder, session, prompt, reply="Done."):
    supplied = cli.hook("claude", "UserPromptSubmit", folder, session, prompt=prompt)
    cli.hook("claude", "Stop", folder, session, last_assistant_message=reply)
    return supplied


def records(cli, *flags):
    return cli.json("memory", "list", "--all", *flags)["records"][::-1]


@pytest.mark.parametrize(
    ("client", "events", "reply_field"),
    [
        ("claude", ("UserPromptSubmit", "Stop"), "last_assistant_message"),
        ("codex", ("UserPromptSubmit", "Stop"), "last_assistant_message"),
        ("gemini", ("BeforeAgent", "AfterAgent"), "prompt_response"),
        ("cursor", ("beforeSubmitPrompt", "afterAgentResponse"), "text"),
    ],
)
def test_a_turn_is_kept_under_its_session_and_project(running, repository, client, events, reply_field):
    shop = repository()
    running.hook(client, events[0], shop / "src", "s1", prompt="为什么结账页面这么慢？")
    running.hook(client, events[1], shop / "src", "s1", **{reply_field: "The cart is loaded twice."})

    assert [
        (own["role"], own["text"], own["session"], own["project"], own["category"]) for own in records(running)
    ] == [
        ("user", "为什么结账页面这么慢？", "s1", str(shop), client),
        ("agent", "The cart is loaded twice.", "s1", str(shop), client),
    ]


def test_a_repeated_prompt_is_kept_each_time(running, repository):
    shop = repository()
    for _ in range(2):
        turn(running, shop, "s1", "go on")

    assert [own["text"] for own in records(running)] == ["go on", "Done."] * 2


def test_secrets_and_private_text_reach_no_file(running, repository):
    turn(running, repository(), "s1", "Deploy with api_key=zq81-hunter-77x <private>the code is quokka42</private>now")

    assert records(running)[0]["text"] == "Deploy with api_key=[secret] now"
    assert files_holding(running.home, "quokka42") + files_holding(running.home, "zq81-hunter") == []


def test_an_excluded_folder_gives_and_gets_nothing(running, repository):
    shop = repository()
    running.json("memory", "add", "I prefer short answers", "--kind", "preference")
    running.env["MNEMOBUS_CAPTURE__EXCLUDE"] = str(shop.parent)
    turn(running, shop, "s1", DECISION)

    assert (running.hook("claude", "SessionStart", shop, "s2"), records(running, "--kind", "message")) == ("", [])


class TestSupply:
    @pytest.fixture
    def shop(self, running, repository):
        folder = repository()
        turn(running, folder, "first", DECISION, "Set MAX_DELIVERY_ATTEMPTS to 7.")
        return folder

    def test_a_decision_reaches_a_later_session_once_until_it_is_compacted(self, running, shop):
        first, again = (turn(running, shop, "later", RELATED) for _ in range(2))
        running.hook("claude", "PreCompact", shop, "later")

        assert ("exactly 7 times" in first, again) == (True, "")
        assert "exactly 7 times" in turn(running, shop, "later", RELATED)

    def test_it_stays_in_its_project(self, running, shop, repository):
        assert turn(running, repository("blog"), "later", RELATED) == ""

    def test_what_was_supplied_is_not_stored_again(self, running, shop):
        supplied = running.hook("claude", "UserPromptSubmit", shop, "later", prompt=RELATED)
        running.hook("claude", "Stop", shop, "later", last_assistant_message=f"I was told: {supplied}")

        assert supplied and records(running)[-1]["text"] == "I was told:"

    def test_the_graph_says_what_was_supplied_and_why(self, running, shop):
        supplied = turn(running, shop, "later", RELATED)
        prompt, supply, reply = running.json("graph", "explain")["nodes"]

        assert (prompt["input"]["content"], supply["output"]["text"], reply["output"]["content"]) == (
            RELATED,
            supplied,
            "Done.",
        )
        assert "bears on it, with a confidence of" in running.run("graph", "explain").stdout

    def test_forgetting_reaches_the_graphs_copy(self, running, repository):
        shop = repository()
        turn(running, shop, "first", DECISION.replace("parked", "sent to quarantine-kx9"))
        assert "quarantine-kx9" in turn(running, shop, "later", RELATED)

        running.json("memory", "forget", records(running)[0]["id"], "--yes")

        assert files_holding(running.home, "quarantine-kx9") == []

    def test_a_session_starts_with_what_brief_prints(self, running, shop):
        briefing = running.hook("claude", "SessionStart", shop, "later", source="startup")

        assert "MAX_DELIVERY_ATTEMPTS" in briefing and briefing == running.json("brief", cwd=shop)["text"]


def test_an_interrupted_turn_ends_when_the_next_begins(running, repository):
    shop = repository()
    running.hook("claude", "UserPromptSubmit", shop, "s1", prompt="rename the cart module")
    turn(running, shop, "s1", "no, leave it")
    nodes = running.json("graph", "explain", records(running)[0]["id"])["nodes"]

    assert (nodes[-1]["output"]["status"], len(records(running))) == ("cancelled", 3)


@pytest.mark.parametrize(
    ("arguments", "given"),
    [
        (["hook"], "{}"),
        (["hook", "vim"], "{}"),
        (["hook", "claude", "--no-such-flag"], "{}"),
        (["--no-such-flag", "1", "hook", "claude"], "{}"),
        (["hook", "claude", "--config", "/no/such.toml"], "{}"),
        (["hook", "claude", "--home", "/dev/null/home"], '{"hook_event_name": "Stop"}'),
        *((["hook", "claude"], given) for given in ("", "[1]", "{", b"\xff\xfe\x00", "[" * 100_000)),
        (["hook", "gemini"], '{"hook_event_name": "BeforeAgent", "prompt": 7, "cwd": [], "session_id": {}}'),
        (["hook", "claude"], '{"hook_event_name": "UserPromptSubmit", "prompt": "x", "cwd": "a\\u0000"}'),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_nothing_makes_it_fail_or_print(running, arguments, given):
    done = running.run(*arguments, stdin=given)

    assert (done.returncode, done.stdout) == (0, "")


def test_hook_as_a_word_of_another_command_is_only_a_word(running):
    assert running.run("memory", "search", "hook", "--no-such-flag").returncode == 2


def test_half_an_emoji_is_dropped(running, repository):
    running.hook("claude", "UserPromptSubmit", repository(), "s1", prompt="rename the cart module \ud83d")

    assert records(running)[0]["text"] == "rename the cart module"


def test_input_that_never_ends_does_not_hold_it(running):
    with running.start("hook", "claude", stdin=subprocess.PIPE) as hook:
        assert hook.wait(60) == 0


def test_forgetting_reaches_the_spool(repository):
    with installation() as made:
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "fix the wombat55 importer"}
        made.run("hook", "claude", "--no-start", stdin=json.dumps(event))
        assert files_holding(made.home, "wombat55")

        made.json("memory", "forget", "--matching", "wombat55", "--yes")

        assert files_holding(made.home, "wombat55") == []


def test_twenty_sessions_with_no_hub_leave_one_hub_and_lose_nothing(repository):
    shop = repository()
    with installation(capture__deadline_seconds=120) as made, ThreadPoolExecutor(20) as pool:
        made.hook("claude", "SessionStart", shop, "early", source="startup")
        list(
            pool.map(lambda n: made.hook("claude", "UserPromptSubmit", shop, f"s{n}", prompt=f"fix bug {n}"), range(20))
        )
        wait_for(lambda: not spooled(Home(made.home)), 180)
        hub = psutil.Process(Home(made.home).read_hub_report().pid)

        def strays():
            own = [other for other in psutil.process_iter(["cwd"]) if other.info["cwd"] == str(made.home)]
            return set(filter(is_running, own)) - {hub, *hub.children(recursive=True)}

        wait_for(lambda: not strays())
        assert {own["text"] for own in records(made)} == {f"fix bug {n}" for n in range(20)}

        made.json("memory", "add", "Always use pnpm", "--kind", "rule", cwd=shop)
        assert "Always use pnpm" in made.hook("claude", "UserPromptSubmit", shop, "early", prompt="go on")
