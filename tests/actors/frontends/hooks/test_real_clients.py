"""Claude Code, Codex and Gemini CLI themselves, against a scripted model."""

import json
from types import SimpleNamespace

import pytest

from tests.support.coding_agents import CodingAgents, program_of
from tests.support.installation import Installation
from tests.support.needs import require
from tests.support.scripted_model import ScriptedModel

pytestmark = pytest.mark.long

CLIENTS = ("claude", "codex", "gemini")
DECISIONS = {
    "claude": "We decided that failed webhook deliveries are retried exactly 7 times, and then parked.",
    "codex": "发票金额的舍入方式定了：按行做银行家舍入，保留两位小数。",
    "gemini": "We settled that avatar uploads are limited to 512 KB and are converted to WebP.",
}
LATER = {
    "codex": ("Webhook deliveries keep retrying forever. Fix the retry limit.", "exactly 7 times"),
    "gemini": ("发票金额差了一分钱，查一下舍入的问题", "银行家舍入"),
    "claude": ("Add validation to the avatar upload form", "512 KB"),
}
CALLS = {
    "claude": ("Glob", '{"pattern": "*.txt"}'),
    "codex": ("exec_command", '{"cmd": "ls"}'),
    "gemini": ("list_directory", '{"dir_path": "."}'),
}


@pytest.fixture(scope="module")
def story(shared_hub, tmp_path_factory):
    """Each client is told a decision, and each is later asked about another's."""
    require(all(map(program_of, CLIENTS)), "CODING_AGENTS_BIN does not have claude, codex and gemini")
    home = tmp_path_factory.mktemp("person").resolve()
    (shop := home / "shop").mkdir()
    (shop / ".git").mkdir()
    (shop / "tool-output.txt").touch()
    (config := home / "mnemobus.toml").write_text("[capture]\ndeadline_seconds = 12\n")
    ours, flags = Installation(shared_hub.home), ("--home", shared_hub.home, "--user", "real", "--config", config)
    shared_hub.json("memory", "add", "Never use class components", "--kind", "rule", *flags, cwd=shop)
    with ScriptedModel() as model:
        agents, sent = CodingAgents(home, model), {}
        ours.env = {"HOME": str(home)}
        for client, decision in DECISIONS.items():
            ours.json("connect", client, *flags)
            model.script[:] = [["Let me look.", CALLS[client]], f"Noted by {client}."]
            agents.prompt(client, decision, shop)
        # So that no decision is in the briefing's last sessions.
        for session in "abc":
            shared_hub.run(
                "hook",
                "claude",
                *flags,
                stdin=json.dumps(
                    {
                        "hook_event_name": "UserPromptSubmit",
                        "session_id": session,
                        "cwd": str(shop),
                        "prompt": "format the stylesheet",
                    }
                ),
            )
        for client, (prompt, _) in LATER.items():
            model.requests.clear()
            agents.prompt(client, prompt, shop)
            sent[client] = json.dumps(model.requests, ensure_ascii=False)
    kept = [record["text"] for record in ours.json("memory", "list", "--all", "--kind", "message", *flags)["records"]]
    folders = (".claude/projects", ".codex/sessions", ".gemini/tmp")
    imported = [ours.json("memory", "import", home / folder, *flags) for folder in folders]
    return SimpleNamespace(sent=sent, kept=kept, imported=imported)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_decision_told_to_one_reaches_the_model_of_another(story, client):
    assert LATER[client][1] in story.sent[client]


@pytest.mark.parametrize("client", CLIENTS)
def test_the_model_gets_the_projects_rules(story, client):
    assert "Never use class components" in story.sent[client]


def test_only_prompts_and_final_replies_are_kept(story):
    said = {*DECISIONS.values(), *(prompt for prompt, _ in LATER.values()), "format the stylesheet"}

    assert {text for text in story.kept if not text.startswith("Reply ")} - said == {
        f"Noted by {client}." for client in CLIENTS
    }


def test_their_transcripts_add_nothing_to_what_the_hooks_captured(story):
    assert [(counts["added"], counts["skipped"]) for counts in story.imported] == [(0, 4)] * 3
