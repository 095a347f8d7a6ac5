"""A program written against the release keeps working: its surface may grow, and nothing else."""

import argparse
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Literal

import msgspec
import pytest

from tests.release.surface import breaks, command_surface, module_surface, type_surface, whole_surface

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())


def test_nothing_released_is_removed_or_narrowed():
    assert breaks(RELEASED, whole_surface()) == []


@pytest.mark.parametrize(
    "path",
    [
        "mnemobus.bus > Bus > ask > timeout",
        "mnemobus.actors.cli > main",
        "mnemobus.actors.adapters.langchain > MnemobusStore",
        "command > memory > forget > --matching",
        "type > BusSettings > retention_hours",
        "route > POST /v1/chat/completions",
        "mcp tool > recall > k",
        "type > UserMessage > conversation_history",
    ],
)
def test_each_part_of_the_surface_is_held(path):
    assert breaks(RELEASED, {key: traits for key, traits in RELEASED.items() if key != path}) == [f"{path} is gone"]


def function(source):
    namespace = {}
    exec(f"{source}: ...", namespace)
    return module_surface(SimpleNamespace(__name__="module", __all__=["find"], find=namespace["find"]))


@pytest.mark.parametrize(
    ("later", "problem"),
    [
        ("def find(text: str | bytes, k=1, *, more=0)", None),
        ("def find(text: str | bytes | None = None, k=1)", None),
        ("def find(text: str | bytes)", "k is gone"),
        ("def find(text: str | bytes, k)", "k has become required"),
        ("def find(text: str | bytes, k=1, *, more)", "more is new and required"),
        ("def find(text: str | bytes, more=0, k=1)", "k has changed its position"),
        ("def find(text: str | bytes, *, k=1)", "k has changed its position"),
        ("def find(text: str | bytes, /, k=1)", "text no longer has keyword"),
        ("def find(text: str, k=1)", "text no longer takes bytes"),
    ],
)
def test_a_function_may_only_widen(later, problem):
    found = breaks(function("def find(text: str | bytes, k=1)"), function(later))

    assert found == ([f"module > find > {problem}"] if problem else [])


def event(*fields):
    return type_surface("order", msgspec.defstruct("Order", fields, kw_only=True))


SIZE = ("size", Literal["s", "m"])
COUNT = ("count", Annotated[int, msgspec.Meta(le=9)], 1)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ([("size", Literal["s", "m", "l"]), ("count", int, 1), ("note", str, "")], None),
        ([SIZE], "count is gone"),
        ([SIZE, COUNT, ("note", str)], "note is new and required"),
        ([("size", Literal["s"]), COUNT], "size no longer takes 'm'"),
        ([SIZE, ("count", Annotated[int, msgspec.Meta(le=5)], 1)], "count has a lower maximum"),
    ],
)
def test_an_event_may_only_widen(fields, problem):
    assert breaks(event(SIZE, COUNT), event(*fields)) == ([f"type > Order > {problem}"] if problem else [])


def command(**mode):
    def main(arguments):
        parser = argparse.ArgumentParser()
        parser.add_subparsers().add_parser("ask").add_argument("--mode", **mode)
        parser.parse_args(arguments)

    return command_surface(main)


@pytest.mark.parametrize(
    ("mode", "problem"),
    [
        ({"choices": ["auto", "manual", "other"]}, None),
        ({"choices": ["auto"]}, "no longer takes manual"),
        ({"choices": ["auto", "manual"], "required": True}, "has become required"),
        ({"action": "store_true"}, "no longer has one"),
    ],
)
def test_a_flag_may_only_widen(mode, problem):
    found = breaks(command(choices=["auto", "manual"]), command(**mode))

    assert found == ([f"command > ask > --mode {problem}"] if problem else [])
