"""Decides which skills a request asks for, from the scores of its clauses and of the whole."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mnemobus.actors.lib.language.cues import any_of
from mnemobus.actors.lib.language.requests import ENDS_STORY, RUN_VERB
from mnemobus.actors.lib.language.sentences import mood_of
from mnemobus.actors.lib.language.stance import Stance, stance_of
from mnemobus.actors.lib.text.overlap import Array
from mnemobus.actors.skills.planning.clauses import Clause
from mnemobus.actors.skills.planning.request_parser import ParsedClause, ParsedRequest, entities_in
from mnemobus.actors.skills.routing.examples import Chain, key_of
from mnemobus.actors.skills.routing.router import Router, Scores
from mnemobus.schemas.conversation import Candidate
from mnemobus.schemas.skills import BUILT_IN_SOURCE, SkillInfo

_STEP_COST = 0.3
_CLAUSE_SHARE = 0.6
_TIE_MARGIN = 0.02
_JUST_ABOVE = 0.005
_NAME_BONUS = 0.5
_NO_KEYWORD_PENALTY = 0.3
_VAGUE_PENALTY = 0.15
"""Against a built-in skill, for a message that neither gives an order nor names anything to work on."""
_CLEAR_EVIDENCE, _ALSO_IN_WHOLE = 0.85, 0.2
_HELP_FROM_WHOLE = 0.5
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
class SkillChoice:
    picks: list[Pick]
    candidates: tuple[Candidate, ...]
    reason: str
    tied: tuple[str, ...] = ()
    is_remark: bool = False
    is_taught: bool = False
    unmatched: list[Clause] = field(default_factory=list)
    """Clauses that ask for something that no skill does."""


class SkillSelector:
    def __init__(self, router: Router, skills: Mapping[str, SkillInfo], threshold: float) -> None:
        self.router = router
        self._skills = skills
        self._threshold = router.evidence_for(threshold)
        self._lessons = {key_of(example.text): example.steps for example in router.examples if example.kind == "lesson"}
        self._taught = set(self._lessons.values())
        self._stances: dict[str, set[Stance]] = {}
        self._keywords = {
            router.index[name]: re.compile(
                "|".join(r"(?<![a-z])" * word[0].isalpha() * word.isascii() + re.escape(word) for word in words),
                re.IGNORECASE,
            )
            for name, info in skills.items()
            if (words := list(filter(None, info.keywords))) and not any(name in steps for steps in self._taught)
        }
        self._is_built_in = np.array([info.source == BUILT_IN_SOURCE for info in skills.values()], np.float32)
        # After "add a todo:" comes the user's own text, whatever that seems to ask for.
        self._openings = [
            (key_of(found[1]), name)
            for name, info in skills.items()
            for example in info.examples
            if (found := re.fullmatch(r"([^{]{3,}[:：])\s*\{\w+\}", example))
        ]
        # A promoted skill does what its steps do, so only its name can tell the two apart.
        self._promoted = {
            router.index[name]: re.compile(rf"{RUN_VERB}{re.escape(name)}(?![A-Za-z0-9_-])", re.IGNORECASE)
            for name, info in skills.items()
            if info.steps
        }
        self._sizes = router.members.sum(axis=1)

    def choose(
        self, parsed: ParsedRequest, scored: Mapping[str, Scores], failure_penalties: Mapping[str, float]
    ) -> SkillChoice:
        """`failure_penalties` gives, from 0 to 1, how steadily a skill has been failing."""
        router, whole = self.router, parsed.whole
        is_unspecific = all(entity.type in ("date", "number", "format") for entity in parsed.intent.entities)
        vague_penalty = self._is_built_in * _VAGUE_PENALTY * (is_unspecific and not parsed.is_order)
        scored = {
            text: Scores(
                self._boost_named(text, raw.evidence - self._keyword_penalty(text) - vague_penalty), raw.support
            )
            for text, raw in scored.items()
        }
        penalty = np.zeros(len(router.names), np.float32)
        for name in failure_penalties.keys() & router.index.keys():
            # It sinks to the threshold and not below: any rival wins, and with none it can still prove itself mended.
            lead = scored[whole.routed].evidence[router.index[name]] - self._threshold - _JUST_ABOVE
            penalty[router.index[name]] = max(lead, 0) * failure_penalties[name]
        parts = [part for part in parsed.parts if part.stance != "forbids"] if len(parsed.parts) > 1 else []
        overall = scored[whole.routed].evidence - penalty
        best = np.max([overall, *(scored[part.routed].evidence for part in parts)], axis=0) - penalty * bool(parts)
        blended = overall + _CLAUSE_SHARE * (best - overall)
        taught = self._lessons.get(key_of(whole.routed))
        if taught is not None:
            blended[[router.index[name] for name in taught]] = np.inf
        candidates = tuple(
            Candidate(skill=router.names[k], score=router.confidence(blended[k]))
            for k in np.argsort(-blended, kind="stable")[:5]
        )
        if taught is not None and len(parts) in (0, len(parsed.parts)):
            reason = "You taught this very request."
            picks = [Pick(name, 1.0, self._clause_for(name, parsed, scored), reason) for name in taught]
            return SkillChoice(picks, candidates, reason, is_taught=True)
        if not re.search(r"\w", parsed.hidden):
            return SkillChoice([], candidates, "It only names something, and says nothing of what to do.")
        for opening, name in self._openings:
            if key_of(parsed.text).startswith(opening):
                picks = [Pick(name, 1.0, whole.clause, "It starts as an example does.")]
                return SkillChoice(picks, candidates, f"The request matches {name}.")
        choice = self._best_chain(whole, blended, scored[whole.routed].support)
        chain = tuple(pick.skill for pick in choice.picks)
        if parts and len(chain) > 1 and chain in self._taught:
            choice.picks = self._extend_taught_chain(choice.picks, parsed, parts, scored)
        elif parts:
            choice = self._choose_by_clause(parsed.hidden, parts, scored, penalty, choice, overall)
        if forbidden := self._forbidden(parsed, scored).intersection(pick.skill for pick in choice.picks):
            choice.picks = [pick for pick in choice.picks if pick.skill not in forbidden]
            choice.reason += f" But it says not to use {' or '.join(sorted(forbidden))}."
        choice.is_remark = (
            (whole.stance == "narrates" or mood_of(parsed.text) == "statement")
            and len(parts) < 2
            and not any("narrates" in self._stances_of(pick.skill) for pick in choice.picks)
        )
        scores = {pick.skill: pick.score for pick in choice.picks}
        ranked = [Candidate(skill=name, score=score) for name, score in scores.items()]
        ranked += [candidate for candidate in candidates if candidate.skill not in scores]
        ranked.sort(key=lambda candidate: -candidate.score)
        choice.candidates = tuple(ranked[:5]) if len(scores) > 1 else candidates
        return choice

    def _boost_named(self, text: str, evidence: Array) -> Array:
        for number, pattern in self._promoted.items():
            evidence[number] = max(float(evidence.max()), 1) + _NAME_BONUS if pattern.search(text) else evidence[number]
        return evidence

    def _keyword_penalty(self, text: str) -> Array:
        penalty = np.zeros(len(self.router.names), np.float32)
        for number, pattern in self._keywords.items():
            penalty[number] = 0 if pattern.search(text) else _NO_KEYWORD_PENALTY
        return penalty

    def _best_chain(self, part: ParsedClause, evidence: Array, support: Array) -> SkillChoice:
        """Take the best of the single skills and the known chains."""
        router = self.router
        values = router.members @ evidence - _STEP_COST * self._sizes + support * (self._sizes > 1)
        singles = len(router.names)
        values[:singles] += support[:singles] * (len(router.chains) > singles)
        # Precedent may bring a harmless step along. One with effects must be asked for in so many words.
        has_effects = np.array([info.effects in ("write", "external") for info in self._skills.values()])
        unasked = has_effects & (evidence < self._threshold)
        values[singles:][router.members[singles:] @ unasked > 0] = -np.inf
        chain = router.chains[int(values.argmax())]
        first, *others = np.argsort(-evidence, kind="stable")[:2]
        if max(evidence[router.index[name]] for name in chain) < self._threshold:
            return SkillChoice([], (), "No skill scores high enough.")
        if refusal := self._refusal(part, chain):
            return SkillChoice([], (), refusal)
        if (
            len(chain) == 1
            and others
            and not (self._feeds(others[0], first) or self._feeds(first, others[0]))
            and evidence[others[0]] >= max(self._threshold, evidence[first] - _TIE_MARGIN)
        ):
            return SkillChoice([], (), "Two skills fit about equally.", (router.names[first], router.names[others[0]]))
        reason = "It scores highest." if len(chain) == 1 else "It is part of a known chain that fits."
        picks = [Pick(name, router.confidence(evidence[router.index[name]]), part.clause, reason) for name in chain]
        return SkillChoice(picks, (), "The request matches " + " then ".join(chain) + ".")

    def _feeds(self, source: int, target: int) -> bool:
        """A skill that needs another's output is no rival of it."""
        output = self._skills[self.router.names[source]].output
        required = (parameter for parameter in self._skills[self.router.names[target]].parameters if parameter.required)
        return any(parameter.kind == "structure" and parameter.type_name == output for parameter in required)

    def _forbidden(self, parsed: ParsedRequest, scored: Mapping[str, Scores]) -> set[str]:
        """Return the skills with effects that another clause of the request rules out."""

        def kinds_in(parts: Iterable[ParsedClause]) -> set[str]:
            entities = (entity for part in parts for entity in entities_in(parsed, part.clause))
            return {entity.type for entity in entities if entity.type in ("email", "format")}

        wanted = kinds_in(part for part in parsed.parts if part.stance != "forbids")
        clauses = [
            scored[part.routed].evidence
            for part in parsed.parts
            # "Not to Bo" rules out an address, and "no PDF" a format, if another clause names one that is wanted.
            if part.stance == "forbids" and len(parsed.parts) > 1 and not kinds_in([part]) & wanted
        ]
        names = {self.router.names[int(evidence.argmax())] for evidence in clauses if evidence.max() >= self._threshold}
        return {name for name in names if self._skills[name].effects in ("write", "external")}

    def _extend_taught_chain(
        self, chain: list[Pick], parsed: ParsedRequest, parts: list[ParsedClause], scored: Mapping[str, Scores]
    ) -> list[Pick]:
        """A taught chain stands. A skill that it lacks joins it if a clause plainly asks for that."""
        router = self.router
        picks = [replace(pick, clause=self._clause_for(pick.skill, parsed, scored)) for pick in chain]
        for part in parts:
            evidence = scored[part.routed].evidence
            name, best = router.names[int(evidence.argmax())], float(evidence.max())
            is_plain = (
                best > _CLEAR_EVIDENCE and scored[parsed.whole.routed].evidence[router.index[name]] > _ALSO_IN_WHOLE
            )
            if is_plain and all(pick.skill != name for pick in picks) and not self._refusal(part, (name,)):
                place = next((n for n, pick in enumerate(picks) if pick.clause.start > part.clause.start), len(picks))
                picks.insert(place, Pick(name, router.confidence(best), part.clause, "A clause asks for it."))
        return picks

    def _choose_by_clause(
        self,
        text: str,
        parts: list[ParsedClause],
        scored: Mapping[str, Scores],
        penalty: Array,
        whole: SkillChoice,
        overall: Array,
    ) -> SkillChoice:
        picks: list[Pick] = []
        unmatched: list[Clause] = []
        refusal = ""
        for part in parts:
            if part.stance == "supposes" and picks:
                # A plan has no conditions, so what hangs on one is left for the user to ask for.
                unmatched.append(Clause(part.clause.start, len(text)))
                break
            evidence, support = scored[part.routed].evidence - penalty, scored[part.routed].support
            choice = self._best_chain(part, evidence, support)
            if not choice.picks and not choice.tied and part.stance == "request":
                # One step of several is terse. It needs less evidence if the whole request points the same way.
                bonus = _HELP_FROM_WHOLE * np.minimum(overall, 0.5) * (evidence == evidence.max())
                choice = self._best_chain(part, evidence + bonus, support)
            if choice.tied and not (tie_breaks := [pick for pick in whole.picks if pick.skill in choice.tied]):
                return choice
            if choice.reason in _REFUSALS.values():
                refusal = choice.reason
                # What follows a condition or a story in the same sentence belongs to it.
                is_story = part.stance == "narrates" and self._runs_on(part, parts, text)
                if is_story or part.stance in ("supposes", "asks how"):
                    return SkillChoice([], (), refusal)
            elif not choice.picks and not choice.tied and part.stance == "request":
                unmatched.append(part.clause)
            if len(choice.picks) > 1:
                # In "read it, then append the contents", the second clause does not ask to read again.
                picked = {pick.skill for pick in picks}
                choice.picks[:-1] = [pick for pick in choice.picks[:-1] if pick.skill not in picked]
            picks += [replace(tie_breaks[0], clause=part.clause)] if choice.tied else choice.picks
        agrees_with_whole = picks and picks[0].skill in (pick.skill for pick in whole.picks)
        if len({pick.skill for pick in picks}) < 2 and whole.picks and not agrees_with_whole and not refusal:
            return whole
        # "Into notes.txt, put the totals": a step that takes text and has none of its own waits for the next.
        if len(picks) > 1 and self._skills[picks[1].skill].effects == "read" and self._lacks_text(picks[0], text):
            picks[:2] = picks[1], picks[0]
        names = " then ".join(pick.skill for pick in picks)
        reason = f"Its clauses match {names}." if picks else refusal or whole.reason
        return SkillChoice(picks, (), reason, unmatched=unmatched)

    def _lacks_text(self, pick: Pick, text: str) -> bool:
        start, end = pick.clause.start, pick.clause.end
        piped = [parameter for parameter in self._skills[pick.skill].parameters if parameter.hint.piped]
        lacks_cue = any(
            parameter.required and not any_of(parameter.hint.after).search(text, start, end) for parameter in piped
        )
        return lacks_cue and len(re.findall("\ue000+", text[start:end])) < 2

    @staticmethod
    def _runs_on(part: ParsedClause, parts: list[ParsedClause], text: str) -> bool:
        """In "I analyzed it and sent it", the second clause is story too. A new sentence, or a "so", ends that."""
        rest = text[part.clause.end :]
        return part is parts[0] and not ENDS_STORY.search(rest)

    def _refusal(self, part: ParsedClause, chain: Chain) -> str | None:
        if part.stance == "request":
            return None
        for name in chain:
            info = self._skills[name]
            # A harmless skill may well be one that answers "how do I" or "my card was declined".
            is_harmless = info.effects in ("none", "read") and info.source != BUILT_IN_SOURCE
            is_excused = is_harmless and part.stance not in ("forbids", "names a skill")
            if not is_excused and part.stance not in self._stances_of(name):
                return _REFUSALS[part.stance]
        return None

    def _stances_of(self, name: str) -> set[Stance]:
        """The user's own examples may show that a skill is asked for in just this way."""
        if name not in self._stances:
            texts = [
                example.text
                for example in self.router.examples
                if name in example.steps and example.kind in ("example", "lesson") and not example.is_shipped
            ]
            stances = [stance_of(text) for text in texts]
            least = 1 if self._skills[name].effects in ("none", "read") else max(2, len(texts) // 5)
            self._stances[name] = {stance for stance in stances if stances.count(stance) >= least}
        return self._stances[name]

    def _clause_for(self, name: str, parsed: ParsedRequest, scored: Mapping[str, Scores]) -> Clause:
        parts = [part for part in parsed.parts if part.routed in scored] or [parsed.whole]
        return max(parts, key=lambda part: scored[part.routed].evidence[self.router.index[name]]).clause


def texts_to_score(parsed: ParsedRequest) -> list[str]:
    return list(dict.fromkeys(part.routed for part in (parsed.whole, *parsed.parts * (len(parsed.parts) > 1))))
