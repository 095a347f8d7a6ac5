"""Decides which hits bear on a question."""

import re
from dataclasses import dataclass

from mnemobus.actors.memory.ranking import Candidate
from mnemobus.actors.memory.retrieval import Found
from mnemobus.actors.text.terms import terms


@dataclass(frozen=True)
class Verdict:
    candidate: Candidate
    objection: str | None
    """Why it was passed over; None if it is kept."""


def judge(found: Found, candidates: list[Candidate], strict: bool) -> list[Verdict]:
    names = re.findall(r"(?<=\s)[A-Z][a-z]+", found.query.subject)
    unknown = [name for name in names if any(found.frequencies.get(term) == 0 for term in terms(name))]
    verdicts = []
    for each in candidates:
        objection = None
        if unknown and not found.query.speakers:
            objection = f"nothing in memory mentions {unknown[0]}"
        elif each.coverage < (0.6 if strict else 0.1) and (each.match.cosine or 0) < (0.5 if strict else 0.3):
            objection = None if each.stored.record.speaker in found.query.speakers else "too unlike the question"
        verdicts.append(Verdict(each, objection))
    return verdicts
