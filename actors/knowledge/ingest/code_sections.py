"""Finds the definitions in source code, with tree-sitter."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import PurePath
from pkgutil import resolve_name

from tree_sitter import Language, Node, Parser

_GRAMMARS = {
    suffix: f"tree_sitter_{grammar}"
    for grammar, suffixes in {
        "python:language": "py pyi",
        "javascript:language": "js jsx mjs",
        "typescript:language_typescript": "ts",
        "typescript:language_tsx": "tsx",
        "go:language": "go",
        "rust:language": "rs",
        "java:language": "java",
        "c:language": "c",
        "cpp:language": "h cc cpp hpp",
    }.items()
    for suffix in suffixes.split()
}
_DEFINES = ("_definition", "_declaration", "_declarator", "_item", "_spec", "_specifier", "_def", "assignment")
_WRAPPERS = frozenset(
    {"decorated_definition", "export_statement", "expression_statement", "template_declaration"}
    | {"lexical_declaration", "variable_declaration", "type_declaration", "const_declaration", "var_declaration"}
)
_CONTAINERS = ("class", "impl", "interface", "trait", "namespace", "mod_")


@dataclass(frozen=True)
class Definition:
    start: int
    """The offset of its first line, or of the comments just above that."""
    end: int
    name: str
    """With those of the classes around it, as in Client.send."""


def definitions_in(path: str, text: str) -> list[Definition]:
    """Return them in order, a class before its methods. Empty for a language with no grammar here."""
    grammar = _GRAMMARS.get(PurePath(path).suffix[1:].lower())
    if grammar is None:
        return []
    lines = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    found = _definitions(Parser(_language(grammar)).parse(text.encode()).root_node, "")
    return [Definition(lines[first], min(lines[last + 1], len(text)), name) for first, last, name in found]


@cache
def _language(grammar: str) -> Language:
    return Language(resolve_name(grammar)())


def _definitions(parent: Node, outer: str) -> Iterator[tuple[int, int, str]]:
    """Yield each one's first and last line, and its name."""
    for whole in parent.named_children:
        node = whole
        while node.type in _WRAPPERS and node.named_children:
            node = node.named_children[-1]
        name = _name_of(node) if node.type.endswith(_DEFINES) else None
        is_field = outer and node.type.startswith(("assignment", "field", "public_field"))
        if name is None or is_field:
            continue
        first = whole
        while (
            (above := first.prev_named_sibling)
            and "comment" in above.type
            and above.end_point.row >= first.start_point.row - 1
        ):
            first = above
        yield first.start_point.row, whole.end_point.row - (whole.end_point.column == 0), outer + name
        if node.type.startswith(_CONTAINERS) and (body := node.child_by_field_name("body")) and outer.count(".") < 4:
            yield from _definitions(body, f"{outer}{name}.")


def _name_of(node: Node) -> str | None:
    while inner := next(filter(None, map(node.child_by_field_name, ("name", "declarator", "left", "type"))), None):
        node = inner
    return node.text.decode()[:80] if node.text and node.type.endswith("identifier") else None
