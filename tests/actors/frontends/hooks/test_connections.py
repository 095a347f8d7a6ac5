import json
import shlex
import tomllib

import pexpect
import pytest

from tests.support.installation import PROGRAM, Installation, installation

THEIR_HOOK = {"matcher": "", "hooks": [{"type": "command", "command": "notify-send 完成"}]}
FILES = {
    ".claude/settings.json": json.dumps(
        {"model": "opus", "hooks": {"Stop": [THEIR_HOOK]}}, indent=4, ensure_ascii=False
    ),
    ".claude.json": '\ufeff{\r\n\t"mcpServers": {\r\n\t\t"db": {\r\n\t\t\t"command": "db"\r\n\t\t}\r\n\t}\r\n}\r\n',
    ".codex/config.toml": '# mine\nmodel = "x"  # why\n\n[mcp_servers.db]\ncommand = "db"\n\n[tui]\ntheme = "dark"\n',
    ".gemini/settings.json": '{\n  "theme": "dark"\n}\n',
}
CLIENTS = ["claude", "codex", "gemini", "cursor"]


@pytest.fixture
def person(tmp_path):
    """A throwaway HOME with other settings in it, and no other environment."""
    made = Installation(tmp_path / "it's a home")
    made.env = {"HOME": str(tmp_path), "MNEMOBUS_HOME": str(made.home), "PATH": ""}
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    return made


def contents(person):
    return {
        str(path.relative_to(person.cwd)): path.read_bytes().decode()
        for path in person.cwd.rglob("*")
        if path.is_file()
    }


def test_the_hooks_name_this_program_home_and_user(person):
    person.json("connect", "claude", "--user", "bo")
    hooks = json.loads(contents(person)[".claude/settings.json"])["hooks"]

    assert (sorted(hooks), hooks["Stop"][0]) == (["SessionStart", "Stop", "UserPromptSubmit"], THEIR_HOOK)
    assert shlex.split(hooks["Stop"][1]["hooks"][0]["command"]) == [
        PROGRAM,
        "hook",
        "claude",
        "--home",
        str(person.home),
        "--user",
        "bo",
    ]


def test_codex_gets_the_server_keeps_its_comments_and_must_be_told_to_trust(person):
    done = person.run("connect", "codex")
    settings = contents(person)[".codex/config.toml"]

    assert tomllib.loads(settings)["mcp_servers"]["mnemobus"]["args"][0] == "mcp"
    assert ("# why" in settings, "trust" in done.stdout) == (True, True)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_second_time_changes_nothing_and_remove_undoes_it(person, client):
    person.json("connect", client)
    connected = contents(person)

    assert (person.json("connect", client)["changed"], contents(person)) == ([], connected) and connected != FILES
    person.json("connect", client, "--remove")
    assert contents(person) == FILES


def test_connecting_another_user_replaces_the_hooks(person):
    for user in ("ann", "bo"):
        person.json("connect", "gemini", "--user", user)
    settings = contents(person)[".gemini/settings.json"]

    assert ("ann" in settings, settings.count(" hook gemini ")) == (False, 3)


def test_a_dry_run_shows_the_change_and_writes_nothing(person):
    assert "hook gemini --home" in person.run("connect", "gemini", "--dry-run").stdout
    assert contents(person) == FILES


@pytest.mark.parametrize("text", ['{"mcpServers": ', "[]", '{"mcpServers": "db"}'])
def test_a_file_that_is_not_understood_is_named_and_nothing_changes(person, text):
    (person.cwd / ".claude.json").write_text(text)

    assert ".claude.json" in person.json("connect", "claude", status=2)["error"]["message"]
    assert contents(person) == FILES | {".claude.json": text}


def test_a_linked_file_stays_a_link_with_its_mode(person):
    link, target = person.cwd / ".gemini/settings.json", person.cwd / "dotfile.json"
    link.rename(target).chmod(0o664)
    link.symlink_to(target)
    person.json("connect", "gemini")

    assert (link.is_symlink(), target.stat().st_mode & 0o777, "hook gemini" in target.read_text()) == (
        True,
        0o664,
        True,
    )


def test_with_no_client_it_lists_those_that_it_finds(person):
    person.json("connect", "codex")

    found = {row["client"]: row["connected"] for row in person.json("connect")["clients"]}

    assert found == {"claude": False, "codex": True, "gemini": False}


def test_doctor_notices_a_program_that_has_gone(person):
    person.json("connect", "gemini")
    assert [check["ok"] for check in person.json("doctor")["checks"] if check["name"] in CLIENTS] == [True]
    settings = person.cwd / ".gemini/settings.json"
    settings.write_text(settings.read_text().replace(PROGRAM, "/gone/mnemobus"))

    [failed] = [check for check in person.json("doctor", status=1)["checks"] if not check["ok"]]

    assert "/gone/mnemobus" in failed["detail"] and "mnemobus connect gemini" in failed["detail"]


def test_doctor_notices_that_hooks_are_turned_off(person):
    (person.cwd / ".claude/settings.json").write_text('{"disableAllHooks": true}')
    person.json("connect", "claude")

    assert "turns all hooks off" in person.run("doctor").stdout


def test_on_a_terminal_it_offers_the_past_sessions():
    with installation(actors__skip="embedder,skills,knowledge") as made:
        line = {"type": "user", "sessionId": "s1", "message": {"content": "fix the cart"}}
        (made.cwd / ".claude/projects/shop").mkdir(parents=True)
        (made.cwd / ".claude/projects/shop/s1.jsonl").write_text(json.dumps(line))
        env = {name: value for name, value in made.env.items() if name.startswith(("HOME", "MNEMOBUS_"))}
        with pexpect.spawn(PROGRAM, ["connect", "claude"], env=env, encoding="utf-8", timeout=120) as terminal:
            terminal.expect("Import its past sessions")
            terminal.sendline("y")

            assert terminal.expect(["Added 1;", pexpect.EOF]) == 0
