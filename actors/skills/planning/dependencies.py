"""Which skills fit together, by their signatures, and what a chain needs that it was not asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from mnemobus.actors.skills.planning.selection import Pick
from mnemobus.schemas.skills import Link, Parameter, SkillInfo

LinkCounts = Mapping[tuple[str, str], tuple[int, int]]
"""How often one skill's output went into another and worked, and how often it failed."""

_DEEPEST_NEED = 6


def is_named_type(parameter: Parameter) -> bool:
    return parameter.kind == "structure" or parameter.type_name != parameter.kind


def takes(parameter: Parameter, source: SkillInfo) -> bool:
    """Tell whether a skill's output can be this argument as it is."""
    return parameter.type_name == source.output and not parameter.hint.writes and parameter.kind != "request"


def links_of(name: str, skills: Mapping[str, SkillInfo], link_counts: LinkCounts) -> Iterator[Link]:
    pairs = [pair for other in skills if other != name for pair in ((name, other), (other, name))]
    for source, target in sorted(pairs, key=lambda pair: -reliability(link_counts, *pair)):
        if any(
            parameter.hint.piped
            or (takes(parameter, skills[source]) and (parameter.required or parameter.kind != "string"))
            for parameter in skills[target].parameters
        ):
            worked, failed = link_counts.get((source, target), (0, 0))
            yield Link(source=source, target=target, worked=worked, failed=failed)


def providers_of(info: SkillInfo, skills: Mapping[str, SkillInfo]) -> list[str]:
    needed = [parameter for parameter in info.parameters if parameter.required and is_named_type(parameter)]
    return [name for name, other in skills.items() if any(takes(parameter, other) for parameter in needed)]


def reliability(link_counts: LinkCounts, source: str, target: str) -> float:
    worked, failed = link_counts.get((source, target), (0, 0))
    return (worked + 1) / (worked + failed + 2)


def without_repeats(
    picks: Sequence[Pick], skills: Mapping[str, SkillInfo], is_distinct: Callable[[Pick, Pick], bool]
) -> list[Pick]:
    """Two clauses for one skill are one step, unless each brings its own arguments."""
    kept: list[Pick] = []
    for pick in picks:
        repeats = (n for n, other in enumerate(kept) if other.skill == pick.skill and not is_distinct(other, pick))
        place = next(repeats, None)
        if place is None:
            kept.append(pick)
        elif place == len(kept) - 1:
            first, second = kept[-1].clause, pick.clause
            merged = replace(first, start=min(first.start, second.start), end=max(first.end, second.end))
            kept[-1] = replace(kept[-1], clause=merged)
        elif skills[pick.skill].effects not in ("none", "read"):
            # Announced first and asked for last, as in "before you commit, update the log, then commit".
            kept.append(max(kept.pop(place), pick, key=lambda candidate: candidate.score))
    return kept


def with_providers(
    picks: Sequence[Pick],
    skills: Mapping[str, SkillInfo],
    link_counts: LinkCounts,
    scores: Mapping[str, float],
    is_at_hand: Callable[[Pick, Parameter], bool],
) -> list[Pick]:
    """Put each provider before what needs it, adding one if none was asked for. An added step only reads."""
    chain: list[Pick] = []
    waiting = list(picks)

    def place(pick: Pick, depth: int) -> None:
        for parameter in skills[pick.skill].parameters:
            is_provided = any(takes(parameter, skills[earlier.skill]) for earlier in chain)
            if not (parameter.required and is_named_type(parameter)) or is_provided:
                continue
            others = (other for other in waiting if other.skill != pick.skill)
            if later := next((other for other in others if takes(parameter, skills[other.skill])), None):
                if parameter.kind == "structure" or not is_at_hand(pick, parameter):
                    waiting.remove(later)
                    place(later, depth + 1)
            elif depth < _DEEPEST_NEED and not is_at_hand(pick, parameter):
                merits = {
                    info.name: reliability(link_counts, info.name, pick.skill) * (1 + scores.get(info.name, 0))
                    for info in skills.values()
                    if takes(parameter, info)
                    and info.effects in ("none", "read")
                    and not any(takes(own, info) and own.required for own in info.parameters)
                }
                if merits:
                    name = max(merits, key=lambda name: merits[name])
                    place(replace(pick, skill=name, reason=f"{pick.skill} needs its {parameter.type_name}."), depth + 1)
        chain.append(pick)

    while waiting:
        place(waiting.pop(0), 0)
    return chain
