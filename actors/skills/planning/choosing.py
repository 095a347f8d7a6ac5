"""Decides which skills a request asks for, from the scores of its clauses and of the whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mnemobus.actors.skills.builtin import BUILT_IN_SOURCE
from mnemobus.actors.skills.planning.clauses import Clause
from mnemobus.actors.skills.planning.intent import Part, Reading
from mnemobus.actors.skills.planning.stance import Stance, stance_of
from mnemobus.actors.skills.routing.examples import Chain, key_of
from mnemobus.actors.skills.routing.features import Array
from mnemobus.actors.skills.routing.router import Router, Scores
from mnemobus.schemas.conversation import Candidate
from mnemobus.schemas.skills import SkillInfo

Q = dict(cost=0.35, support=0.4, clause=0.25, tie=0.02, failing=0.15, precedent=0.08)
_REFUSALS: dict[Stance, str] = {
    "forbids": "It says not to do something.",
    "names a skill": "It asks about a skill, and not for one to run.",
    "asks how": "It asks how or whether, and not for something to be done.",
    "narrates": "It tells of something, and asks for nothing.",
    "supposes": "It only supposes.",
}


@dataclass(frozen=True)
class Pick:
    skill: str
    score: float
    clause: Clause
    reason: str


@dataclass
class Choice:
    picks: list[Pick]
    candidates: tuple[Candidate, ...]
    reason: str
    tied: tuple[str, ...] = ()
    unmatched: list[Clause] = field(default_factory=list)
    """Clauses that ask for something that no skill does."""


class Chooser:
    def __init__(self, router: Router, skills: Mapping[str, SkillInfo], threshold: float) -> None:
        self.router = router
        self._skills = skills
        self._bar = router.evidence_for(threshold)
        self._lessons = {key_of(each.text): each.steps for each in router.examples if each.kind == "lesson"}
        self._taught = set(self._lessons.values())
        self._stances: dict[str, set[Stance]] = {}
        self._sizes = router.members.sum(axis=1)

    def choose(self, reading: Reading, scored: Mapping[str, Scores], marked_down: Mapping[str, float]) -> Choice:
        """`marked_down` gives, from 0 to 1, how steadily a skill has been failing."""
        router, whole = self.router, reading.whole
        penalty = np.zeros(len(router.names), np.float32)
        for name in marked_down.keys() & router.index.keys():
            penalty[router.index[name]] = Q["failing"] * marked_down[name]
        parts = [part for part in reading.parts if part.stance != "forbids"] if len(reading.parts) > 1 else []
        overall = scored[whole.routed].evidence - penalty
        best = np.max([overall, *(scored[part.routed].evidence for part in parts)], axis=0) - penalty * bool(parts)
        blended = overall + Q["clause"] * (best - overall)
        taught = self._lessons.get(key_of(whole.routed))
        if taught is not None:
            blended[[router.index[name] for name in taught]] = np.inf
        candidates = tuple(
            Candidate(skill=router.names[k], score=router.confidence(blended[k]))
            for k in np.argsort(-blended, kind="stable")[:5]
        )
        if taught is not None and len(parts) in (0, len(reading.parts)):
            reason = "You taught this very request."
            return Choice(
                [Pick(name, 1.0, self._clause_for(name, reading, scored), reason) for name in taught],
                candidates,
                reason,
            )
        choice = self._decoded(whole, blended, scored[whole.routed].support)
        if parts and not (len(choice.picks) > 1 and self._is_precedent(choice, parts, scored)):
            choice = self._composed(parts, scored, penalty, choice)
        elif parts:
            choice.picks = [
                Pick(each.skill, each.score, self._clause_for(each.skill, reading, scored), each.reason)
                for each in choice.picks
            ]
        if forbidden := self._forbidden(reading, scored).intersection(pick.skill for pick in choice.picks):
            choice.picks = [pick for pick in choice.picks if pick.skill not in forbidden]
            choice.reason += f" But it says not to use {' or '.join(sorted(forbidden))}."
        scores = {pick.skill: pick.score for pick in choice.picks}
        ranked = [Candidate(skill=name, score=score) for name, score in scores.items()] + [
            each for each in candidates if each.skill not in scores
        ]
        choice.candidates = tuple(sorted(ranked, key=lambda each: -each.score)[:5]) if len(scores) > 1 else candidates
        return choice

    def _decoded(self, part: Part, evidence: Array, support: Array) -> Choice:
        """Take the best of the single skills and the known chains."""
        router = self.router
        values = router.members @ evidence - Q["cost"] * self._sizes + Q["support"] * support * (self._sizes > 1)
        singles = len(router.names)
        values[:singles] += Q["support"] * support[:singles] * (len(router.chains) > singles) * Q.get("single", 1)
        # Precedent may bring a harmless step along. One with effects must be asked for in so many words.
        unasked = np.array([info.effects in ("write", "external") for info in self._skills.values()]) & (
            evidence < self._bar
        )
        values[singles:][router.members[singles:] @ unasked > 0] = -np.inf
        chain = router.chains[int(values.argmax())]
        first, *others = np.argsort(-evidence, kind="stable")[:2]
        if max(evidence[router.index[name]] for name in chain) < self._bar:
            return Choice([], (), "No skill scores high enough.")
        if refusal := self._refusal(part, chain):
            return Choice([], (), refusal)
        if len(chain) == 1 and others and evidence[others[0]] >= max(self._bar, evidence[first] - Q["tie"]):
            return Choice([], (), "Two skills fit about equally.", (router.names[first], router.names[others[0]]))
        reason = "It scores highest." if len(chain) == 1 else "It is part of a known chain that fits."
        picks = [Pick(name, router.confidence(evidence[router.index[name]]), part.clause, reason) for name in chain]
        return Choice(picks, (), "The request matches " + " then ".join(chain) + ".")

    def _forbidden(self, reading: Reading, scored: Mapping[str, Scores]) -> set[str]:
        """Return the skills with effects that a clause beside the request rules out."""
        clauses = [
            scored[part.routed].evidence
            for part in reading.parts
            if part.stance == "forbids" and len(reading.parts) > 1
        ]
        names = {self.router.names[int(each.argmax())] for each in clauses if each.max() >= self._bar}
        return {name for name in names if self._skills[name].effects in ("write", "external")}

    def _is_precedent(self, choice: Choice, parts: list[Part], scored: Mapping[str, Scores]) -> bool:
        """A taught chain stands, unless a clause plainly asks for a skill that it lacks."""
        chain = tuple(pick.skill for pick in choice.picks)
        tops = [(int(each.argmax()), float(each.max())) for each in (scored[part.routed].evidence for part in parts)]
        return chain in self._taught and not any(
            top > Q.get("plain", 0.75) and self.router.names[k] not in chain for k, top in tops
        )

    def _composed(self, parts: list[Part], scored: Mapping[str, Scores], penalty: Array, whole: Choice) -> Choice:
        picks: list[Pick] = []
        unmatched: list[Clause] = []
        refusal = ""
        for part in parts:
            own = self._decoded(part, scored[part.routed].evidence - penalty, scored[part.routed].support)
            if own.tied and not (settled := [pick for pick in whole.picks if pick.skill in own.tied]):
                return own
            if own.reason in _REFUSALS.values():
                refusal = own.reason
                # What follows a condition or a story in the same sentence belongs to it.
                if part.stance in ("supposes", "asks how") or (
                    part.stance == "narrates" and self._runs_on(part, parts)
                ):
                    return Choice([], (), refusal)
            elif not own.picks and not own.tied and part.stance == "request":
                unmatched.append(part.clause)
            if len(own.picks) > 1 and picks and own.picks[0].skill == picks[-1].skill:
                # In "read it, then append the contents", the second clause does not ask to read again.
                del own.picks[0]
            picks += (
                [Pick(settled[0].skill, settled[0].score, part.clause, settled[0].reason)] if own.tied else own.picks
            )
        if (
            len({pick.skill for pick in picks}) < 2
            and whole.picks
            and (not picks or picks[0].skill not in (each.skill for each in whole.picks))
            and not refusal
        ):
            return whole
        names = " then ".join(pick.skill for pick in picks)
        return Choice(
            picks, (), f"Its clauses match {names}." if picks else refusal or whole.reason, unmatched=unmatched
        )

    @staticmethod
    def _runs_on(part: Part, parts: list[Part]) -> bool:
        return part is parts[0] and not part.routed.lower().startswith(("the ", "my ", "our ", "thank"))

    def _refusal(self, part: Part, chain: Chain) -> str | None:
        if part.stance == "request":
            return None
        for name in chain:
            info = self._skills[name]
            # A harmless skill may well be one that answers "how do I" or "my card was declined".
            is_harmless = info.effects in ("none", "read") and info.source != BUILT_IN_SOURCE
            if not (
                is_harmless and part.stance not in ("forbids", "names a skill")
            ) and part.stance not in self._stances_of(name):
                return _REFUSALS[part.stance]
        return None

    def _stances_of(self, name: str) -> set[Stance]:
        """The user's own examples may show that a skill is asked for in just this way."""
        if name not in self._stances:
            own = [
                each.text
                for each in self.router.examples
                if name in each.steps and each.kind in ("example", "lesson") and not each.is_shipped
            ]
            stances = [stance_of(text) for text in own]
            least = 1 if self._skills[name].effects in ("none", "read") else max(2, len(own) // 5)
            self._stances[name] = {stance for stance in stances if stances.count(stance) >= least}
        return self._stances[name]

    def _clause_for(self, name: str, reading: Reading, scored: Mapping[str, Scores]) -> Clause:
        parts = [part for part in reading.parts if part.routed in scored] or [reading.whole]
        return max(parts, key=lambda part: scored[part.routed].evidence[self.router.index[name]]).clause


def texts_to_score(reading: Reading) -> list[str]:
    return list(dict.fromkeys(part.routed for part in (reading.whole, *reading.parts * (len(reading.parts) > 1))))
