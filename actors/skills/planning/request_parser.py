"""Reads a request: its entities, its action and its clauses."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from mnemobus.actors.lib.language.clauses import (
    Clause,
    dictated_from,
    gives_order,
    mask_entities,
    split_clauses,
    verbs_of,
)
from mnemobus.actors.lib.language.cues import any_of
from mnemobus.actors.lib.language.dates import zone_named
from mnemobus.actors.lib.language.entities import find_entities, with_entities_as
from mnemobus.actors.lib.language.requests import ACTION
from mnemobus.actors.lib.language.stance import Stance, is_taken_back, stance_of
from mnemobus.actors.skills.routing.examples import stand_in, tidy_text
from mnemobus.schemas.plans import Entity, Intent, PlanSkills
from mnemobus.schemas.skills import BUILT_IN_SOURCE, SkillInfo

_IDENTIFIER = re.compile(r"(?<![\w./])[A-Za-z]+(?:_[A-Za-z0-9]+)+(?![\w.])", re.ASCII)
_READ_CHARACTERS = 4000


@dataclass(frozen=True)
class ParsedClause:
    """One clause of a request."""

    clause: Clause
    routed: str
    """As the router sees it."""
    stance: Stance


@dataclass(frozen=True)
class ParsedRequest:
    text: str
    intent: Intent
    hidden: str
    """The text, character for character, with what is quoted or named hidden."""
    parts: tuple[ParsedClause, ...]
    whole: ParsedClause
    """The request without the clauses that forbid something, if any others are left."""
    is_order: bool


def parse_in_folder(request: PlanSkills, skills: Mapping[str, SkillInfo]) -> ParsedRequest:
    folder = request.working_directory

    def exists(name: str) -> bool:
        try:
            return folder is not None and (folder / Path(name).expanduser()).exists()
        except (OSError, ValueError, RuntimeError):
            return False

    today = datetime.now(UTC).astimezone(zone_named(request.time_zone)).date()
    return parse_request(request.text, today, exists, verbs_of(tuple(_own_phrases(skills))), skills)


def _own_phrases(skills: Mapping[str, SkillInfo]) -> Iterator[str]:
    for info in skills.values():
        if info.source != BUILT_IN_SOURCE:
            yield from (info.description, *(example for example in info.examples if not example.isascii()))


def parse_request(
    text: str, today: date, exists: Callable[[str], bool], verbs: Container[str], skills: Mapping[str, SkillInfo]
) -> ParsedRequest:
    head = text[:_READ_CHARACTERS]
    entities = tuple(entity for entity in find_entities(head, today, exists) if not _is_wording(entity, head, skills))
    hidden = mask_entities(head, entities)
    action = ACTION.search(hidden)
    template = with_entities_as(head, entities, lambda entity: f"{{{entity.type}}}")
    intent = Intent(action=action.lastgroup if action else "execute", entities=entities, template=template)  # type: ignore[arg-type]

    def routed_form(clause: Clause) -> str:
        """What is dictated, and a name in code, could be about anything. Only the words around them ask."""
        end = clause.start + dictated_from(hidden[clause.start : clause.end], is_sure=True)
        framing = tidy_text(with_entities_as(head, entities, stand_in, clause.start, end))
        framing = _IDENTIFIER.sub(lambda found: found[0] if found[0] in skills else "some_name", framing)
        return framing + ' "text"' * (end < clause.end)

    def parse_clause(clause: Clause) -> ParsedClause:
        clause_text = hidden[clause.start : clause.end]
        # "Remember that I never drink coffee" forbids nothing.
        framing = re.sub("\ue000+", "X", clause_text[: dictated_from(clause_text)])
        return ParsedClause(clause, routed_form(clause), stance_of(framing, skills))

    parts = tuple(map(parse_clause, split_clauses(hidden, verbs)))
    wanted = [part for part in parts if part.stance != "forbids"]
    routed = parts[0].routed if len(parts) == 1 else tidy_text(with_entities_as(head, entities, stand_in))
    if 0 < len(wanted) < len(parts):
        routed = tidy_text(", ".join(part.routed for part in wanted))
    first = min(wanted or parts, key=lambda part: part.clause.start)
    stance = "forbids" if is_taken_back(hidden) else first.stance
    parts = tuple(replace(part, stance="forbids") for part in parts) if is_taken_back(hidden) else parts
    is_order = any(gives_order(hidden[part.clause.start : part.clause.end], verbs) for part in parts)
    whole = ParsedClause(Clause(0, len(head)), routed, stance)
    # The last clause may run on past what was read, as a long text to be saved does.
    return ParsedRequest(text, intent, hidden + text[_READ_CHARACTERS:], parts, whole, is_order)


def _is_wording(entity: Entity, text: str, skills: Mapping[str, SkillInfo]) -> bool:
    """In "count the lines of code", a skill's own description, "code" names no folder even if there is one."""
    if entity.type != "path" or not entity.text.isalpha():
        return False
    phrase = any_of((" ".join(text[: entity.end].split()[-3:]),))
    return any(phrase.search(info.description) for info in skills.values())


def entities_in(parsed: ParsedRequest, clause: Clause) -> list[Entity]:
    entities = parsed.intent.entities
    return [entity for entity in entities if clause.start <= entity.start and entity.end <= clause.end]
