"""Nodes as the source of a diagram. Their text stays text in both languages."""

import re
from collections.abc import Sequence

from mnemobus.actors.client.explanation import headline
from mnemobus.actors.lib.text.display import inert, one_line
from mnemobus.schemas.graph import Node


def as_mermaid(nodes: Sequence[Node]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[^\w ,.:/()=+-]", lambda found: f"#{ord(found[0])};", text)

    lines = [
        f'  n{number}["{escaped(_label(node))}"]{":::failed" * bool(node.error)}' for number, node in enumerate(nodes)
    ]
    lines += [f"  n{parent} {'-.->' if is_next else '-->'} n{child}" for parent, child, is_next in _edges(nodes)]
    return "\n".join(["flowchart TD", *lines, "  classDef failed stroke:#c62828,stroke-width:2px"])


def as_dot(nodes: Sequence[Node]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r'["\\]', r"\\\g<0>", text).replace("&", "&amp;")

    lines = [
        f'  n{number} [label="{escaped(_label(node))}"{", color=red" * bool(node.error)}];'
        for number, node in enumerate(nodes)
    ]
    lines += [f"  n{parent} -> n{child}{' [style=dashed]' * is_next};" for parent, child, is_next in _edges(nodes)]
    return "\n".join(["digraph decisions {", "  node [shape=box];", *lines, "}"])


def _label(node: Node) -> str:
    return inert(one_line(headline(node), 80))


def _edges(nodes: Sequence[Node]) -> list[tuple[int, int, bool]]:
    """Each is from a cause to its effect, or else from one turn to the next."""
    numbers = {node.id: number for number, node in enumerate(nodes)}
    roots = [number for number, node in enumerate(nodes) if node.parent not in numbers]
    caused = [(numbers[node.parent], number, False) for number, node in enumerate(nodes) if node.parent in numbers]
    return caused + [(roots[place - 1], root, True) for place, root in enumerate(roots) if place]
