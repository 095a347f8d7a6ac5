"""Turns the skills that were picked into steps with their arguments."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from mnemobus.actors.lib.language.requests import CONJUNCTION
from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.skills.planning import dependencies
from mnemobus.actors.skills.planning.arguments import ArgumentFiller, Surroundings
from mnemobus.actors.skills.planning.clarifications import first_question, which_skill
from mnemobus.actors.skills.planning.request_parser import ParsedRequest, entities_in
from mnemobus.actors.skills.planning.selection import Pick, SkillChoice
from mnemobus.schemas.plans import Plan, PlannedStep
from mnemobus.schemas.skills import SkillInfo


def plan_steps(
    skills: Mapping[str, SkillInfo],
    link_counts: dependencies.LinkCounts,
    surroundings: Surroundings,
    parsed: ParsedRequest,
    choice: SkillChoice,
) -> Plan:
    plan = Plan(
        steps=(), candidates=choice.candidates, intent=parsed.intent, reason=choice.reason, is_remark=choice.is_remark
    )
    if choice.tied:
        return replace(plan, question=which_skill(parsed.text, [skills[name] for name in choice.tied]))

    def is_distinct(first: Pick, second: Pick) -> bool:
        first_kinds = {entity.type for entity in entities_in(parsed, first.clause)} - {"number", "date"}
        shares_kind = any(entity.type in first_kinds for entity in entities_in(parsed, second.clause))
        return shares_kind and first.clause != second.clause and bool(skills[first.skill].parameters)

    filler = ArgumentFiller(parsed, skills, surroundings)
    scores = {candidate.skill: candidate.score for candidate in choice.candidates}
    picks = dependencies.without_repeats(choice.picks, skills, is_distinct)
    picks = dependencies.with_providers(picks, skills, link_counts, scores, filler.is_at_hand)
    picks = [pick for pick in picks for _ in range(_count_formats(skills, parsed, pick, picks))]
    steps = tuple(
        PlannedStep(skill=pick.skill, arguments=arguments, score=pick.score, reason=pick.reason)
        for pick, arguments in zip(picks, filler.fill(picks), strict=True)
    )
    left_out = "; ".join(parsed.text[clause.start : clause.end].strip() for clause in choice.unmatched if steps)
    notice = f"没有技能能做这一部分：{left_out}" if has_cjk(left_out) else f"No skill does this part: {left_out}"
    unused = ", ".join(filler.unused()) if steps and any(skills[step.skill].parameters for step in steps) else ""
    unused_notice = (f"没有用到：{unused}" if has_cjk(parsed.hidden) else f"Not used: {unused}") if unused else None
    return replace(
        plan,
        steps=steps,
        question=first_question(parsed.text, steps, skills, filler.choices),
        notice=notice if left_out else unused_notice,
        sources=tuple(dict.fromkeys(surroundings.used)),
    )


def _count_formats(skills: Mapping[str, SkillInfo], parsed: ParsedRequest, pick: Pick, picks: Sequence[Pick]) -> int:
    """ "A PDF and an Excel report" is two steps."""
    parameters, entities = skills[pick.skill].parameters, entities_in(parsed, pick.clause)
    choices = {choice for parameter in parameters if parameter.name == "format" for choice in parameter.choices}
    named = [entity for entity in entities if entity.type == "format" and entity.value in choices]
    is_listed = len(named) > 1 and CONJUNCTION.search(parsed.text[named[0].end : named[-1].start])
    return len({entity.value for entity in named}) if is_listed and picks.count(pick) == 1 else 1
