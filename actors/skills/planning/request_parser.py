"""Reads a request: its entities, its action and its clauses."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import cast

from mnemobus.actors.lib.language.cues import any_of
from mnemobus.actors.lib.language.dates import zone_named
from mnemobus.actors.lib.language.dictation import dictated_from, mask_entities
from mnemobus.actors.lib.language.entities import find_entities, with_entities_as
from mnemobus.actors.lib.language.sentences import mood_of
from mnemobus.actors.lib.language.stance import Stance, is_taken_back, stance_of
from mnemobus.actors.lib.text.ngram_model import load_model
from mnemobus.actors.skills.planning.clauses import Clause, split_clauses
from mnemobus.actors.skills.routing.examples import stand_in, tidy_text
from mnemobus.schemas.plans import Action, Entity, Intent, PlanSkills
from mnemobus.schemas.skills import SkillInfo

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
    return parse_request(request.text, today, exists, skills)


def parse_request(
    text: str, today: date, exists: Callable[[str], bool], skills: Mapping[str, SkillInfo]
) -> ParsedRequest:
    head = text[:_READ_CHARACTERS]
    entities = tuple(entity for entity in find_entities(head, today, exists) if not _is_wording(entity, head, skills))
    hidden = mask_entities(head, entities)
    template = with_entities_as(head, entities, lambda entity: f"{{{entity.type}}}")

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

    parts = tuple(map(parse_clause, split_clauses(hidden)))
    wanted = [part for part in parts if part.stance != "forbids"]
    routed = parts[0].routed if len(parts) == 1 else tidy_text(with_entities_as(head, entities, stand_in))
    if 0 < len(wanted) < len(parts):
        routed = tidy_text(", ".join(part.routed for part in wanted))
    first = min(wanted or parts, key=lambda part: part.clause.start)
    stance = "forbids" if is_taken_back(hidden) else first.stance
    parts = tuple(replace(part, stance="forbids") for part in parts) if is_taken_back(hidden) else parts
    is_order = any(mood_of(part.routed) == "instruction" for part in parts)
    action = cast(Action, load_model("actions").label_of(head[first.clause.start : first.clause.end]))
    intent = Intent(action=action, entities=entities, template=template)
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
