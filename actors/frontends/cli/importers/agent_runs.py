"""Reads a file of other agents' runs. The whole file is checked before any of it is sent."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from mnemobus.actors.frontends.cli.input_files import json_values, label_of
from mnemobus.actors.lib.text.loose_json import with_plain_keys
from mnemobus.actors.lib.text.terms import fold
from mnemobus.bus import InputError
from mnemobus.bus.ids import derived_id
from mnemobus.bus.protocol import check_body
from mnemobus.schemas.graph import IMPORTED_RUN, Run

_BATCH_BYTES = 1 << 19
_VERDICTS = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}


def read_runs(name: str, max_bytes: int) -> list[tuple[Run, ...]]:
    """Return them in batches. Raises InputError, naming the first bad line."""
    batches: list[list[Run]] = []
    room = 0
    try:
        for run, size in _runs(name, max_bytes):
            if size > room:
                batches.append([])
                room = min(_BATCH_BYTES, max_bytes // 2)
            batches[-1].append(run)
            room -= size
    except InputError as error:
        raise InputError(f"{error} Nothing was imported.") from None
    if not batches:
        raise InputError(f'{label_of(name)} has no runs. Write each as a line such as {{"id", "messages", "success"}}.')
    return list(map(tuple, batches))


def _runs(name: str, max_bytes: int) -> Iterator[tuple[Run, int]]:
    places: dict[str, tuple[str, str]] = {}
    repeats: Counter[str] = Counter()
    for place, line in json_values(name):
        fields = with_plain_keys(line) if isinstance(line, dict) else {}
        messages = fields.get("messages", fields.get("traj"))
        if not isinstance(messages, list) or not all(isinstance(item, dict) and "role" in item for item in messages):
            raise InputError(f'{place} needs "messages": a list of objects, each with a "role".')
        content = derived_id(msgspec.json.encode(messages).decode())
        repeats[content] += 1
        given = fields.get("id")
        run_id = derived_id(content, str(repeats[content])) if given in (None, "") else str(given).strip()[:200]
        if places.setdefault(run_id, (place, content))[1] != content:
            raise InputError(f"{place} has the id {run_id!r}, as {places[run_id][0]} does. Make ids unique.")
        success = _verdict(fields.get("success", fields.get("reward")), place)
        normalised = tuple({**message, "role": fold(str(message["role"])).strip(" .")} for message in messages)
        run = Run(id=IMPORTED_RUN + run_id, session=run_id, messages=normalised, success=success)
        encoded = msgspec.json.encode([[run]])
        check_body(f"run in {place}, as an", encoded, max_bytes - 100)
        yield run, len(encoded)


def _verdict(value: Any, place: str) -> bool | None:
    if value is not None and str(value).strip().lower() not in _VERDICTS:
        raise InputError(f'{place} has "success": {value!r:.60}. Use true or false.')
    return _VERDICTS.get(str(value).strip().lower())
