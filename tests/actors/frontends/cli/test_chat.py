"""The chat client on a real pseudo-terminal."""

import io
import sys
import threading
from contextlib import contextmanager

import pexpect

from tests.support.installation import PROGRAM, ROOT, installation

PROMPT = "\x1b[?2004h"
"""The line editor turns bracketed paste on when it starts to read."""


@contextmanager
def terminal(system, *command):
    env = {**system.env, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    child = pexpect.spawn(
        str(command[0]),
        [*map(str, command[1:])],
        env=env,
        cwd=system.cwd,
        encoding="utf-8",
        timeout=90,
        dimensions=(40, 160),
    )
    child.logfile_read, child.delaybeforesend = io.StringIO(), None
    try:
        child.expect_exact(PROMPT)
        yield child
    finally:
        child.close(force=True)


def enter(child, keys):
    """Type a line, and return what was shown up to the next prompt."""
    child.send(keys + "\r")
    child.expect_exact(PROMPT)
    return child.before.partition("\x1b[?2004l")[2]


def leave(child):
    child.sendeof()
    child.expect(pexpect.EOF)
    return child.wait()


def test_run_py_starts_everything_and_a_later_chat_remembers_and_explains(tmp_path):
    with installation() as system:
        with terminal(system, sys.executable, ROOT / "run.py") as chat:
            assert "Noted" in enter(chat, "My bike lock code is 9047")
            assert leave(chat) == 0
        assert system.run("status").returncode == 1

        system.cwd = tmp_path
        with terminal(system, sys.executable, ROOT / "run.py") as chat:
            answer, why = enter(chat, "what's my bike lock code"), enter(chat, "/why")
            assert "9047" in answer and "user, 20" in answer
            assert "search memory" in why and "kept" in why
            assert "Noted" in enter(chat, "\x1b[A" * 3), "Up reaches what was typed in the earlier chat"
            assert leave(chat) == 0


def test_slash_commands_and_resuming(cli):
    with terminal(cli, PROGRAM, "chat", "--user", cli.user) as chat:
        assert "no turn to explain" in enter(chat, "/why")
        for number in range(6):
            enter(chat, f"/srv/app{number} is [red]full[/red]")
        history = enter(chat, "/history")
        assert "app0" not in history and "/srv/app1 is [red]full[/red]" in history
        assert "app0" in enter(chat, "/history 12")
        assert "not a count" in enter(chat, "/history many")
        assert "Did you mean '/history'" in enter(chat, "/histroy")
        assert "/new" in enter(chat, "/help")
        chat.sendintr()
        chat.expect_exact(PROMPT)
        assert "New session" in enter(chat, "/new") and "no records yet" in enter(chat, "/history")
        assert leave(chat) == 0
    with terminal(cli, PROGRAM, "chat", "--resume", "--user", cli.user) as chat:
        assert "app5" in chat.before
    cli.json("ask", "The oldest topic", "--session", "old")
    cli.json("ask", "The newest topic")
    assert "The oldest topic" in cli.run("chat", "--resume", "old").stdout


def test_a_reply_streams_as_markdown_and_ctrl_c_cancels_the_turn_not_the_program(model):
    hostile = "**Bold** <div> \x1b]0;owned\x07 &#27;]52;c; [link](http://example.com/x)"
    model.script = [["Once upon a time", threading.Event()], hostile]
    settings = {f"model__{name}": value for name, value in model.settings.items()}
    with installation(actors__skip="embedder", **settings) as system, terminal(system, PROGRAM, "chat") as chat:
        chat.send("Tell a story\r")
        chat.expect_exact("Once upon a time")
        chat.sendintr()
        chat.expect_exact("Cancelled.")
        chat.expect_exact(PROMPT)
        shown = enter(chat, "hello")

        assert "\x1b[1mBold\x1b[0m <div>" in shown and "example.com/x" in shown
        assert "\x1b]" not in chat.logfile_read.getvalue()
        assert model.hung_up.wait(20)
        assert "ask the model" in enter(chat, "/why")
        assert leave(chat) == 0


def test_chat_also_reads_a_pipe(cli):
    done = cli.run("chat", stdin="The lamp is in the attic\nWhere is the lamp?\n")

    assert done.returncode == 0 and "[1] The lamp is in the attic" in done.stdout
