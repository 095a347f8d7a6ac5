"""Describes all that a program may rely on, and finds what a later version has broken of it.

A surface maps a path, such as "command > memory > search > -k", to its traits. It is read from outside, so the same
code describes any version. To pin a release, run this with that release's Python:

    python -m tests.release.surface > tests/release/surface.json
"""

import argparse
import inspect
import json
import math
import types
import typing
from contextlib import suppress
from importlib import import_module
from importlib.metadata import entry_points
from unittest import mock

import anyio
import httpx2
import msgspec
from mcp import Client, StdioServerParameters

from mnemobus.schemas import Settings
from mnemobus.schemas.base import kind_of, message_types, reply_type_of
from tests.support.installation import BARE, PROGRAM, installation

MODULES = (
    *("bus", "bus.testing", "schemas", "actors.cli", "actors.client", "actors.interactive", "actors.skills"),
    *("actors.adapters.autogen", "actors.adapters.langchain", "actors.adapters.llamaindex"),
)
ROUTES_OUTSIDE_OPENAPI = (
    *("GET /", "GET /openapi.json", "GET /api/changes", "GET /v1/models", "GET /v1/models/any"),
    "POST /v1/chat/completions",
)
PROTOCOL_METHODS = ("__init__", "__enter__", "__exit__", "__aenter__", "__aexit__")
PROBED_NUMBERS = (0, 1, 100, 200, 300, 500, 1000, 3660, 5000, 65_535, 10**6, 10**8, 10**9, 10**12)
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
SEPARATOR = " > "


def breaks(released, current):
    """Return a sentence for each thing that `current` has removed or narrowed."""
    found = [f"{path} is gone" for path in released if path not in current]
    for path, traits in current.items():
        if path in released:
            found += [f"{path} {change}" for change in _narrowings(released[path], traits)]
        elif traits.get("required") and path.rpartition(SEPARATOR)[0] in released:
            found.append(f"{path} is new and required")
    return found


def _narrowings(old, new):
    if new.get("required") and not old.get("required"):
        yield "has become required"
    for trait in ("position", "kind"):
        if trait in old and new.get(trait) != old[trait]:
            yield f"has changed its {trait}"
    if "pattern" in new and new["pattern"] != old.get("pattern"):
        yield "has another pattern"
    # Without this trait it takes anything.
    if "takes" in new and (lost := set(old.get("takes", ["anything"])) - set(new["takes"])):
        yield f"no longer takes {', '.join(sorted(lost))}"
    if lost := set(old.get("has", ())) - set(new.get("has", ())):
        yield f"no longer has {', '.join(sorted(lost))}"
    yield from (f"has a higher {key}" for key in LOWER_BOUNDS if new.get(key, -math.inf) > old.get(key, -math.inf))
    yield from (f"has a lower {key}" for key in UPPER_BOUNDS if new.get(key, math.inf) < old.get(key, math.inf))


def whole_surface():
    surface = {}
    for name in MODULES:
        surface |= module_surface(import_module(f"mnemobus.{name}"))
    [script] = entry_points(group="console_scripts", name="mnemobus")
    surface["entry point"] = {"kind": script.value}
    surface |= command_surface(script.load())
    built_in = {
        topic: event for topic, event in message_types().items() if event.__module__.startswith("mnemobus.schemas")
    }
    surface |= event_surface(built_in) | type_surface("settings", Settings)
    with installation(actors__skip=BARE) as made:
        return surface | _route_surface(made) | anyio.run(_tool_surface, made)


def _below(path, name):
    return f"{path}{SEPARATOR}{name}"


def module_surface(module):
    surface = {}
    for name in module.__all__:
        surface |= _object_surface(_below(module.__name__, name), getattr(module, name))
    return surface


def _object_surface(path, value):
    if inspect.isfunction(value) or inspect.ismethod(value):
        kind = "async function" if inspect.iscoroutinefunction(value) else "function"
        return {path: {"kind": kind}} | _parameter_surface(path, value)
    if not inspect.isclass(value):
        return {path: {}}
    ours = [base for base in value.__mro__ if base.__module__.startswith("mnemobus") or base is value]
    exported = [base.__name__ for base in value.__mro__[1:] if base.__module__ == "builtins" or _is_exported(base)]
    surface = {path: {"kind": "class", "has": sorted(exported)}}
    if issubclass(value, msgspec.Struct):
        # A struct's types are held by its schema, and the order of keywords means nothing.
        surface |= _parameter_surface(path, value, with_types=False)
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    for name in names - set(getattr(value, "__struct_fields__", ())):
        if not name.startswith("_") or name in PROTOCOL_METHODS:
            member = getattr(value, name, None)
            surface |= _object_surface(_below(path, name), member if inspect.isroutine(member) else None)
    return surface


def _is_exported(base):
    return any(base.__name__ in import_module(f"mnemobus.{name}").__all__ for name in ("bus", "schemas"))


def _parameter_surface(path, function, with_types=True):
    surface = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        traits = {"required": True} if parameter.default is parameter.empty and not is_variadic else {}
        if parameter.kind < parameter.KEYWORD_ONLY:
            traits["position"] = position
        if parameter.kind != parameter.POSITIONAL_ONLY:
            traits["has"] = ["many" if is_variadic else "keyword"]
        if with_types and parameter.annotation not in (parameter.empty, typing.Any, object):
            traits["takes"] = sorted(_alternatives(parameter.annotation))
        surface[_below(path, parameter.name)] = traits
    return surface


def _alternatives(annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return [name for argument in arguments for name in _alternatives(argument)]
    if origin is typing.Literal:
        return list(map(repr, arguments))
    if isinstance(annotation, str):
        return [name.partition("[")[0].replace("None", "NoneType") for name in annotation.split(" | ")]
    # A parameter that is widened to a base still takes what it took.
    children = annotation.__subclasses__() if isinstance(annotation, type) else ()
    return [getattr(option, "__name__", "other") for option in (origin or annotation, *filter(_is_exported, children))]


def command_surface(main, words=()):
    """Catch the parser that `main` builds for these words, and go down through its subcommands."""
    with (
        mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit) as parse,
        suppress(SystemExit),
    ):
        main(list(words))
    parser = parse.call_args.args[0]
    for word in words:
        parser = _subcommands(parser)[word]
    path = SEPARATOR.join(("command", *words))
    surface = {path: {}}
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if not isinstance(action, argparse._SubParsersAction):
            names = action.option_strings or [f"argument {positionals.index(action) + 1}"]
            surface |= {_below(path, name): _flag_traits(action) for name in names}
    for name in _subcommands(parser):
        surface |= command_surface(main, (*words, name))
    return surface


def _subcommands(parser):
    return next((action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction)), {})


def _flag_traits(action):
    counts = {None: ["one"], 0: ["none"], "?": ["none", "one"], "+": ["many", "one"], "*": ["many", "none", "one"]}
    traits = {"has": counts[action.nargs] + ["repeats"] * isinstance(action, argparse._AppendAction)}
    if action.required and action.nargs != "*":
        traits["required"] = True
    if action.choices:
        traits["takes"] = sorted(action.choices)
    elif action.type and not _converts(action.type, "word"):
        numbers = [number for number in PROBED_NUMBERS if _converts(action.type, str(number))]
        traits |= {"minimum": numbers[0], "maximum": numbers[-1]} if numbers else {}
    return traits


def _converts(convert, text):
    with suppress(argparse.ArgumentTypeError, ValueError):
        convert(text)
        return True
    return False


def event_surface(events):
    surface = {}
    for topic, event in events.items():
        path = _below("event", topic)
        surface |= type_surface(path, event)
        surface[path]["kind"] = kind_of(event)
        if kind_of(event) in ("command", "query"):
            surface |= type_surface(_below(path, "reply"), reply_type_of(event))
    return surface


def type_surface(path, python_type):
    [schema], definitions = msgspec.json.schema_components([python_type], ref_template="{name}")
    surface = _schema_surface(path, schema)
    for name, definition in definitions.items():
        surface |= _schema_surface(_below("type", name), definition)
    return surface


def _schema_surface(path, schema, is_input=True):
    """More may always be given back, so only an input's required fields count."""
    traits, surface, takes = {}, {}, []
    for option in schema.get("anyOf", [schema]):
        if "$ref" in option:
            takes.append(option["$ref"].rpartition("/")[2])
        elif "enum" in option:
            takes += map(repr, option["enum"])
        elif "type" in option:
            takes.append(option["type"])
        traits |= {key: option[key] for key in (*LOWER_BOUNDS, *UPPER_BOUNDS, "pattern") if key in option}
        inner = {"[item]": option.get("items"), "[value]": option.get("additionalProperties")}
        inner |= {f"[{place}]": item for place, item in enumerate(option.get("prefixItems", ()))}
        for name, child in (inner | option.get("properties", {})).items():
            if isinstance(child, dict):
                surface |= _schema_surface(_below(path, name), child, is_input)
                if is_input and name in option.get("required", ()):
                    surface[_below(path, name)]["required"] = True
    return {path: traits | ({"takes": sorted(takes)} if takes else {})} | surface


def _route_surface(made):
    with made.start("web", "--port", 0, "--json") as web:
        try:
            served = json.loads(web.stdout.readline())
            headers = {"Authorization": f"Bearer {served['token']}"}
            with httpx2.Client(base_url=served["url"], headers=headers, trust_env=False) as http:
                statuses = {route: http.request(*route.split()).status_code for route in ROUTES_OUTSIDE_OPENAPI}
                described = http.get("/openapi.json").json()
        finally:
            web.terminate()
    surface = {_below("route", route): {} for route, status in statuses.items() if status not in (404, 405)}
    return surface | openapi_surface(described)


def openapi_surface(described):
    surface, components = {}, described["components"]["schemas"]
    for route, operations in described["paths"].items():
        for method, operation in operations.items():
            path = _below("route", f"{method.upper()} {route}")
            parameters = operation.get("parameters", ())
            request = {
                "properties": {parameter["name"]: parameter["schema"] for parameter in parameters},
                "required": [parameter["name"] for parameter in parameters if parameter["required"]],
            }
            if body := operation.get("requestBody"):
                request = components[body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]]
            surface |= _schema_surface(path, request)
            reply = operation["responses"]["200"]["content"]["application/json"]["schema"]
            surface |= _schema_surface(_below(path, "reply"), reply, is_input=False)
    for name, schema in components.items():
        surface |= _schema_surface(_below("route type", name), schema, is_input=False)
    return surface


async def _tool_surface(made):
    async with Client(StdioServerParameters(command=PROGRAM, args=["mcp"], env=made.env)) as client:
        tools = (await client.list_tools()).tools
    surface = {}
    for tool in tools:
        surface |= _schema_surface(_below("mcp tool", tool.name), tool.input_schema)
    return surface


if __name__ == "__main__":
    lines = [f"{json.dumps(path)}: {json.dumps(traits)}" for path, traits in sorted(whole_surface().items())]
    print("{", ",\n".join(lines), "}", sep="\n")
