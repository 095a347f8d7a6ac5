"""Learns how a pattern's steps are wired, from their recorded calls."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from mnemobus.schemas.skills import RecipeStep, Wire

Recorded = Mapping[str, Any]
"""A call's `arguments`, `output`, `text` and `files`."""

_PARTS = ("output", "text", "files", "arguments")
_DEEPEST, _WIDEST = 5, 20


def learn_steps(
    skills: Sequence[str], runs: Sequence[Sequence[Recorded]], folders: Sequence[str | None]
) -> list[RecipeStep]:
    """Each run has a call for each step, and the folder that it was made in."""
    steps = []
    for number, skill in enumerate(skills):
        given = [run[number].get("arguments") or {} for run in runs]
        wires, constants = {}, {}
        for name in dict.fromkeys(name for arguments in given for name in arguments):
            values = [arguments.get(name) for arguments in given]
            portable = [_relative(value, folder) for value, folder in zip(values, folders, strict=True)]
            if wire := _wire([run[:number] for run in runs], values):
                wires[name] = wire
            elif portable[0] is not None and all(value == portable[0] for value in portable):
                constants[name] = portable[0]
        steps.append(RecipeStep(skill=skill, wires=wires, constants=constants))
    return steps


def _wire(earlier: Sequence[Sequence[Recorded]], values: Sequence[Any]) -> Wire | None:
    """Return a place that held the argument in every run."""
    if any(isinstance(value, bool) or value in (None, "", [], {}) for value in values):
        return None
    places = [set(_places(calls, value)) for calls, value in zip(earlier, values, strict=True)]
    # A value that never varied may equal a field by chance, unless it is a long or a whole one.
    is_distinctive = any(value != values[0] for value in values) or len(str(values[0])) > 12
    common = [wire for wire in set.intersection(*places) if is_distinctive or len(wire.path) == 1]
    return min(
        common, key=lambda wire: (len(wire.path), _PARTS.index(str(wire.path[0])), -wire.step, repr(wire)), default=None
    )


def _places(calls: Sequence[Recorded], wanted: Any) -> Iterator[Wire]:
    for step, call in enumerate(calls):
        for path, value in (found for part in _PARTS for found in _within(call.get(part), (part,))):
            for as_list in (False, True):
                if ([value] if as_list else value) == (wanted.strip() if isinstance(wanted, str) else wanted):
                    yield Wire(step=step, path=path, as_list=as_list)


def _within(value: Any, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    yield path, value.strip() if isinstance(value, str) else value
    if path == ("output",) and isinstance(value, str):
        # A program prints its JSON as text.
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(value)
    if len(path) < _DEEPEST and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value[:_WIDEST]):
            yield from _within(inner, (*path, key))


def _relative(value: Any, folder: str | None) -> Any:
    """Calls are recorded with absolute paths, and the skill should work in other folders too."""
    if isinstance(value, list):
        return [_relative(item, folder) for item in value]
    is_inside = isinstance(value, str) and folder and f"{value}/".startswith(f"{folder}/")
    return os.path.relpath(value, folder) if is_inside else value
