import shlex
import subprocess
import sys

import pexpect

from mnemobus.actors.frontends.cli.parser import _build, parse
from mnemobus.actors.frontends.cli.syntax import GROUPS
from tests.support.installation import PROGRAM


def test_every_commands_help_has_an_example_that_parses():
    parsers = [_build([name for name, _, _ in GROUPS])]
    for parser in parsers:
        parsers += [
            child for action in parser._actions if isinstance(action.choices, dict) for child in action.choices.values()
        ]
        example = shlex.split(parser.format_help().partition("example:\n")[2].partition(" >>")[0])

        assert example[0] == "mnemobus" and parse(example[1:]).command
    assert len(parsers) > 70


def test_help_imports_nothing_slow():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", PROGRAM, "graph", "--help"], capture_output=True, text=True
    )

    assert "explain" in done.stdout and not {"asyncio", "msgspec", "zmq"} & set(done.stderr.split())


def test_bash_completes_every_word_of_a_command_line(cli):
    env = {**cli.env, "PATH": f"{PROGRAM.rpartition('/')[0]}:{cli.env['PATH']}", "TERM": "dumb"}
    with pexpect.spawn("bash", ["--norc"], env=env, encoding="utf-8", timeout=60) as shell:
        shell.sendline('eval "$(mnemobus completion bash)"; echo ready$?')
        shell.expect("ready0")
        shell.send("mnemobus gra\tpat\t--min\t")

        assert shell.expect("graph patterns --min-support") == 0
