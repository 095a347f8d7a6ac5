"""Which entities can be a parameter's value, and what value they give."""

import mimetypes
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from mnemobus.actors.skills.planning.dependencies import is_named_type
from mnemobus.schemas.plans import Entity
from mnemobus.schemas.skills import Parameter

ENTITY_FOR = {
    "integer": "number",
    "number": "number",
    "path": "path",
    "date": "date",
    "dates": "date",
    "email": "email",
    "url": "url",
}
_BOOLEANS = {"true": True, "yes": True, "是": True, "false": False, "no": False, "否": False}


def has_extension(parameter: Parameter, path: str) -> bool:
    extensions = [extension.lstrip(".") for extension in parameter.hint.finds]
    return not extensions or PurePath(path).suffix[1:].lower() in extensions


def fits(parameter: Parameter, entity: Entity) -> bool:
    if parameter.choices:
        return entity.type in ("format", "number", "quote") and entity.value in parameter.choices
    if entity.type != ("quote" if parameter.kind == "string" else ENTITY_FOR.get(parameter.kind)):
        return False
    if entity.type == "path" and is_named_type(parameter):
        # A type called Image, Audio or Video takes only files of that kind.
        major = (mimetypes.guess_type(entity.value)[0] or "").partition("/")[0]
        return parameter.type_name.lower() in (major, PurePath(entity.value).suffix[1:].lower()) or bool(
            parameter.hint.finds and has_extension(parameter, entity.value)
        )
    if entity.type == "path":
        return has_extension(parameter, entity.value) or (
            not parameter.hint.writes and PurePath(entity.value).suffix.lower() in (".txt", ".dat")
        )
    return parameter.kind != "integer" or entity.value == int(entity.value)


def value_for(parameter: Parameter, entity: Entity) -> Any:
    if parameter.kind == "date":
        return entity.value["start"]
    return int(entity.value) if parameter.kind == "integer" else entity.value


def parse_value(parameter: Parameter, text: str, entities: Sequence[Entity]) -> Any:
    """Read a value that was given outright. One that does not fit is returned as text, for the check to name."""
    values = [value_for(parameter, entity) for entity in entities if fits(parameter, entity)]
    is_one_entity = len(entities) == 1 and entities[0].text == text
    if parameter.kind == "boolean":
        values = [_BOOLEANS.get(text.lower(), text)]
    if parameter.kind == "string" and not is_one_entity:
        values = []
    values = values or [entities[0].value if is_one_entity and entities[0].type in ("path", "quote") else text]
    return values if parameter.many else values[0]
