"""The command line. This module imports nothing slow: every command and `--help` pays for it."""

import argparse
from collections.abc import Callable, Sequence
from copy import copy
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

Options = argparse.Namespace

_EVERYWHERE = {"home": None, "config": None, "user": "default", "json": False, "no_start": False}
_KINDS = ("message", "fact", "preference", "pattern", "summary", "task")


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            nearest = get_close_matches(str(value), list(action.choices), n=1)
            hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
            self.error(f"{value!r} is not one of {', '.join(action.choices)}{hint}")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"mnemobus {version('mnemobus')}")
        parser.exit()


def parse(arguments: Sequence[str]) -> Options:
    return _build(arguments).parse_args(arguments, Options(**_EVERYWHERE))


def with_line(options: Options, line: dict[str, Any]) -> Options:
    """Return the options with those that a line of `--batch` sets, checked as flags would be."""
    flags: list[str] = []
    allowed = set(options.parser._option_string_actions) - {"--home", "--config", "--batch", "--help", "-h"}
    for name, value in line.items():
        flag = ("-" if len(name) == 1 else "--") + name.replace("_", "-")
        if name != "text" and flag not in allowed:
            nearest = get_close_matches(flag, allowed, n=1)
            raise UsageError(
                f"a line cannot set {name!r}." + (f" Did you mean {nearest[0].lstrip('-')!r}?" if nearest else "")
            )
        for each in value if isinstance(value, list) else [value]:
            if name != "text" and each is not None and each is not False:
                flags.append(flag if each is True else f"{flag}={each}")
    merged: Options = options.parser.parse_args(flags, copy(options)) if flags else copy(options)
    merged.text = [line["text"]]
    return merged


def _within(lowest: int, highest: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest:,}")
        return int(text)

    return count


def _name(text: str) -> str:
    if not text.strip() or len(text) > 256 or not text.isprintable():
        raise argparse.ArgumentTypeError(f"{text!r:.60} is not 1 to 256 printable characters")
    return text


def _common() -> argparse.ArgumentParser:
    parser = _Parser(add_help=False, argument_default=argparse.SUPPRESS)
    group = parser.add_argument_group("options for every command")
    group.add_argument("--home", metavar="DIR", help="where data and sockets live (or MNEMOBUS_HOME)")
    group.add_argument("--config", metavar="FILE", type=Path, help="a settings file, over <home>/config.toml")
    group.add_argument("--user", metavar="NAME", type=_name, help="whose data to use")
    group.add_argument("--json", action="store_true", help="print one JSON object")
    group.add_argument("--no-start", action="store_true", help="fail instead of starting a hub")
    return parser


class _Commands:
    """The subcommands of one parser."""

    def __init__(self, parent: argparse.ArgumentParser, common: argparse.ArgumentParser, required: bool) -> None:
        self._choices = parent.add_subparsers(title="commands", metavar="COMMAND", required=required)
        self._common = common

    def add(self, name: str, target: str, summary: str, example: str = "", text: str = "") -> argparse.ArgumentParser:
        """With `text`, which says what it is, the command takes TEXT or --batch."""
        parser = self._choices.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            parents=[self._common],
            allow_abbrev=False,
        )
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        parser.epilog = f"example:\n  {parser.prog} {example}".rstrip() if target else None
        parser.set_defaults(command=target, parser=parser)
        if text:
            parser.add_argument("text", nargs="*", metavar="TEXT", help=f"{text}; - reads standard input")
            parser.add_argument("--batch", metavar="FILE", help='JSON Lines of {"text": ...}; - is standard input')
        return parser


def _build(arguments: Sequence[str]) -> argparse.ArgumentParser:
    common = _common()
    root = _Parser(
        prog="mnemobus",
        description="An agent that remembers and can explain itself. With no command, it starts and opens the chat.",
        parents=[common],
        allow_abbrev=False,
    )
    root.add_argument("--version", action=_Version, nargs=0, help="print the version")
    root.set_defaults(command="hub:start", session=None, resume=False, only=None)
    commands = _Commands(root, common, required=False)
    _conversing(commands)
    _operating(commands)
    for name, summary, fill in (
        ("memory", "keep, search and forget records", _memory),
        ("conversation", "list and find past conversations", _conversations),
        ("task", "record and find tasks", _tasks),
        ("graph", "see why the agent did what it did", _graph),
        ("bus", "watch and operate the bus", _bus),
    ):
        group = commands.add(name, "", summary)
        # Building every group's commands would take a tenth of the time that `ask` is allowed.
        if name in arguments:
            fill(_Commands(group, common, required=True))
    return root


def _graph(commands: _Commands) -> None:
    explain = commands.add("explain", "graph:explain", "show a turn as a tree of its steps")
    explain.add_argument("turn", nargs="?", metavar="TURN", type=_name, help="by default the last one")


def _conversing(commands: _Commands) -> None:
    chat = commands.add("chat", "talk:chat", "open the chat client", "--resume")
    ask = commands.add("ask", "talk:ask", "send one message and print the reply", '"Where do I live?"', "the message")
    history = commands.add("history", "talk:history", "show a session's last records", "-n 20")
    for parser in (chat, ask, history):
        parser.add_argument("--session", metavar="S", type=_name, help="the session's name")
    latest = "go on with this project's latest session"
    chat.add_argument(
        "--resume", "--continue", nargs="?", const=True, type=_name, metavar="S", help=f"{latest}, or with S"
    )
    ask.add_argument("--continue", dest="resume", action="store_true", help=latest)
    ask.add_argument("--type", choices=("question", "command", "request", "feedback"), help="by default, guessed")
    history.add_argument("-n", type=_within(1, 1_000_000), default=10, help="how many records (10)")


def _filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("only records with")
    group.add_argument("--kind", action="append", choices=_KINDS, help="this kind; may be repeated")
    group.add_argument("--role", choices=("user", "agent", "system"))
    group.add_argument("--origin", choices=("chat", "add", "import", "derived"))
    for name in ("session", "project", "speaker", "key", "category"):
        group.add_argument(f"--{name}", type=_name)
    group.add_argument("--since", metavar="DATE", help='a time from this day on, such as 2026-03-01 or "last week"')
    group.add_argument("--until", metavar="DATE", help="a time up to the end of this day")


def _memory(commands: _Commands) -> None:
    add = commands.add("add", "memory:add", "keep a fact or a preference", '"I use vim" --key editor', "the fact")
    add.add_argument("--key", type=_name, help="a later fact with the same key replaces this one")
    add.add_argument("--kind", choices=_KINDS[1:4], help="by default, guessed")
    add.add_argument("--category", type=_name)
    imported = commands.add("import", "memory:import_file", "add past conversations", "chats.jsonl")
    imported.add_argument(
        "file", metavar="FILE", help="JSON Lines of {id, session, role, speaker, text, time, project}"
    )
    search = commands.add(
        "search", "memory:search", "find records by words and meaning", '"dark theme" -k 3', "the query"
    )
    search.add_argument("-k", type=_within(1, 1000), default=10, help="how many hits (10)")
    _filters(search)
    listed = commands.add("list", "memory:list_records", "show records, latest first", "--kind preference")
    listed.add_argument("-n", type=_within(1, 1000), default=20, help="how many on a page (20)")
    listed.add_argument("--before", metavar="ID", type=_name, help="the last id of the page before")
    listed.add_argument("--all", action="store_true", help="every page")
    _filters(listed)
    show = commands.add(
        "show", "memory:show", "show a record, and the values before and after it", "1a2ac87192fb55bfe2852d0b"
    )
    show.add_argument("id", metavar="ID", type=_name)
    forget = commands.add(
        "forget", "forgetting:forget", "erase records, and all text derived from them", '--matching "old address"'
    )
    forget.add_argument("ids", nargs="*", metavar="ID", type=_name)
    forget.add_argument("--matching", metavar="TEXT", help="whatever has this text, in any case")
    forget.add_argument("--session", metavar="S", type=_name, help="a whole session; with --matching, only within it")
    forget.add_argument("--all", action="store_true", help="everything of this --user")
    forget.add_argument("--yes", "-y", action="store_true", help="do not ask")
    profile = commands.add(
        "profile", "memory:profile", "show what is known of the user, and from which records", "--set expertise=expert"
    )
    profile.add_argument(
        "--set", action="append", metavar="TRAIT=VALUE", help="correct expertise, style, language or topics"
    )
    commands.add("index", "memory:index", "show the index's model, and how many records await a vector")


def _conversations(commands: _Commands) -> None:
    listed = commands.add("list", "conversations:list_conversations", "show conversations, latest first")
    listed.add_argument("-n", type=_within(1, 1000), default=20, help="how many (20)")
    listed.add_argument("--project", type=_name, help="only those in this project")
    show = commands.add(
        "show", "conversations:show", "show a conversation's summary and messages", "20260302-0930-4f2a1c"
    )
    show.add_argument("name", metavar="S", type=_name)
    show.add_argument("-n", type=_within(0, 1000), default=50, help="how many of its last messages (50)")
    search = commands.add(
        "search", "conversations:search", "find a conversation from any folder", '"login form"', "the query"
    )
    search.add_argument("-k", type=_within(1, 100), default=10, help="how many hits (10)")


def _tasks(commands: _Commands) -> None:
    add = commands.add(
        "add", "tasks:add", "record a task", '"Tune the slow query" --description "orders table"', "the title"
    )
    add.add_argument("--description", default="", metavar="TEXT")
    add.add_argument("--result", metavar="TEXT", help="for a task that is done already")
    done = commands.add(
        "done", "tasks:done", "mark a task as done", '1a2ac87192fb55bfe2852d0b --result "Added an index"'
    )
    done.add_argument("--result", default="", metavar="TEXT")
    search = commands.add("search", "tasks:search", "find tasks", '"database speed" --in result', "the query")
    search.add_argument("--in", dest="part", choices=("title", "description", "result"), help="only in this part")
    similar = commands.add("similar", "tasks:similar", "find tasks like one", "1a2ac87192fb55bfe2852d0b")
    listed = commands.add("list", "tasks:list_tasks", "show tasks, latest first")
    for parser in (done, similar):
        parser.add_argument("id", metavar="ID", type=_name)
    for parser in (search, similar, listed):
        parser.add_argument("-k", type=_within(1, 300), default=10, help="how many (10)")


def _operating(commands: _Commands) -> None:
    serve = commands.add("serve", "hub:serve", "run the bus and the actors in the foreground", "--only embedder")
    serve.add_argument("--only", nargs="+", metavar="ACTOR", help="run just these, on a running bus")
    commands.add("status", "hub:status", "show each actor's state, restarts and lag")
    commands.add("stop", "hub:stop", "stop the hub")
    commands.add("doctor", "doctor:examine", "check the settings, the stores and the model files")


def _bus(commands: _Commands) -> None:
    tail = commands.add("tail", "bus:tail", "print events as they pass", "user_message 'agent_*'")
    tail.add_argument("topics", nargs="*", metavar="TOPIC", help="topics or patterns; by default all")
    tail.add_argument("-n", type=_within(1, 10**12), help="stop after this many")
    publish = commands.add("publish", "bus:publish", "send an event", """order_placed '{"number": 7}'""")
    publish.add_argument("topic", metavar="TOPIC")
    publish.add_argument("body", nargs="?", metavar="JSON", help="the event's body")
    publish.add_argument("--batch", metavar="FILE", help="one body a line; - is standard input")
    publish.add_argument("--new", action="store_true", help="the topic is new, though a known one is much like it")
    publish.add_argument("--session", metavar="S", type=_name)
    topics = commands.add(
        "topics", "bus:topics", "list topics, their subscribers and their JSON Schemas", "user_message"
    )
    topics.add_argument("topics", nargs="*", metavar="TOPIC", help="show these with their schemas")
    commands.add("dead", "bus:dead", "list the events that an actor gave up on")
    retry = commands.add("retry", "bus:retry", "deliver a dead letter again", "0193f5c1a2b3c4d5e6f70819")
    retry.add_argument("id", metavar="ID", type=_name)
    discard = commands.add("discard", "bus:discard", "give a dead letter up for good", "0193f5c1a2b3c4d5e6f70819")
    discard.add_argument("id", metavar="ID", type=_name)
    drop = commands.add("drop", "bus:drop", "remove a subscriber that will not return", "old_plugin")
    drop.add_argument("name", metavar="NAME", type=_name)
    keygen = commands.add("keygen", "bus:keygen", "make and allow the keys of a peer on TCP", "laptop")
    keygen.add_argument("name", metavar="NAME")
