"""From a request and its scores to a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from mnemobus.actors.lib.language.requests import CONJUNCTION, declines
from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.skills.planning import dependencies, followups
from mnemobus.actors.skills.planning.arguments import ArgumentFiller, Surroundings
from mnemobus.actors.skills.planning.clarifications import first_question, which_skill
from mnemobus.actors.skills.planning.request_parser import ParsedRequest, entities_in
from mnemobus.actors.skills.planning.selection import Pick, SkillChoice
from mnemobus.schemas.conversation import SkillRun
from mnemobus.schemas.plans import Plan, PlannedStep, Routing
from mnemobus.schemas.skills import SkillInfo


@dataclass(frozen=True)
class Planner:
    skills: Mapping[str, SkillInfo]
    record: dependencies.LinkCounts
    around: Surroundings

    def plan(self, reading: ParsedRequest, choice: SkillChoice) -> Plan:
        plan = Plan(
            steps=(),
            candidates=choice.candidates,
            intent=reading.intent,
            reason=choice.reason,
            is_remark=choice.is_remark,
        )
        if choice.tied:
            return replace(plan, question=which_skill(reading.text, [self.skills[name] for name in choice.tied]))

        def is_distinct(first: Pick, second: Pick) -> bool:
            kinds = [
                {each.type for each in entities_in(reading, pick.clause)} - {"number", "date"}
                for pick in (first, second)
            ]
            return (
                bool(kinds[0] & kinds[1])
                and first.clause != second.clause
                and bool(self.skills[first.skill].parameters)
            )

        filler = ArgumentFiller(reading, self.skills, self.around)
        fit = {each.skill: each.score for each in choice.candidates}
        picks = dependencies.with_providers(
            dependencies.without_repeats(choice.picks, self.skills, is_distinct),
            self.skills,
            self.record,
            fit,
            filler.is_at_hand,
        )
        picks = [pick for pick in picks for _ in range(self._formats(reading, pick, picks))]
        steps = tuple(
            PlannedStep(skill=pick.skill, arguments=arguments, score=pick.score, reason=pick.reason)
            for pick, arguments in zip(picks, filler.fill(picks), strict=True)
        )
        left_out = "; ".join(reading.text[each.start : each.end].strip() for each in choice.unmatched if steps)
        notice = f"没有技能能做这一部分：{left_out}" if has_cjk(left_out) else f"No skill does this part: {left_out}"
        unused = (
            ", ".join(filler.unused()) if steps and any(self.skills[step.skill].parameters for step in steps) else ""
        )
        unheeded = (f"没有用到：{unused}" if has_cjk(reading.hidden) else f"Not used: {unused}") if unused else None
        return replace(
            plan,
            steps=steps,
            question=first_question(reading.text, steps, self.skills, filler.choices),
            notice=notice if left_out else unheeded,
            sources=tuple(dict.fromkeys(self.around.used)),
        )

    def _formats(self, reading: ParsedRequest, pick: Pick, picks: Sequence[Pick]) -> int:
        """ "A PDF and an Excel report" is two steps."""
        choices = {
            choice for each in self.skills[pick.skill].parameters if each.name == "format" for choice in each.choices
        }
        named = [each for each in entities_in(reading, pick.clause) if each.type == "format" and each.value in choices]
        is_listed = len(named) > 1 and CONJUNCTION.search(reading.text[named[0].end : named[-1].start])
        return len({each.value for each in named}) if is_listed and picks.count(pick) == 1 else 1

    def follow_up(
        self,
        reading: ParsedRequest,
        choice: SkillChoice,
        previous: Routing | None,
        last_chain: Sequence[tuple[str, SkillRun]],
    ) -> Plan | None:
        """Return the plan for a message that answers or changes the one before, or None for any other."""
        plan = Plan(steps=(), candidates=choice.candidates, intent=reading.intent, reason="")
        if previous is not None and previous.plan.question is not None:
            if declines(reading.text):
                return replace(plan, reason="The request is dropped.")
            if steps := followups.with_answer(previous.plan, reading, self.skills, bool(choice.picks)):
                return self._asking(
                    replace(plan, reason="It answers the question."),
                    steps,
                    previous.text,
                    (previous.turn, *previous.plan.sources),
                )
        if steps := followups.revise_last_chain(
            [run for _, run in last_chain], reading, self.skills, {pick.skill for pick in choice.picks}
        ):
            sources = tuple(dict.fromkeys(each for turn, run in last_chain for each in (turn, *run.sources)))
            return self._asking(replace(plan, reason="It changes the last request."), steps, reading.text, sources)
        return None

    def _asking(self, plan: Plan, steps: Sequence[PlannedStep], request: str, sources: tuple[str, ...]) -> Plan:
        return replace(
            plan, steps=tuple(steps), question=first_question(request, steps, self.skills, {}), sources=sources
        )
