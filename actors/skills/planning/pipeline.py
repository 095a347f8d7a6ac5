"""Takes a request in its conversation, and gives the plan for it."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from mnemobus.actors.lib.language.clauses import verbs_of
from mnemobus.actors.lib.language.dates import zone_named
from mnemobus.actors.lib.language.requests import choice_meant
from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.skills import sql
from mnemobus.actors.skills.planning.arguments import Surroundings
from mnemobus.actors.skills.planning.request_parser import ParsedRequest, parse_request
from mnemobus.actors.skills.planning.selection import SkillChoice, texts_to_score
from mnemobus.actors.skills.planning.steps import Planner
from mnemobus.actors.skills.planning.user_routers import UserRouters
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.base import Envelope
from mnemobus.schemas.plans import Plan, PlanSkills, Routing
from mnemobus.schemas.skills import BUILT_IN_SOURCE, SkillInfo

_WORDS_ONLY = "Skills were matched by words alone, because the embedder gave no vector."


class Desk:
    def __init__(self, db: Database, learning: UserRouters) -> None:
        self._db = db
        self._learning = learning

    async def plan(self, request: PlanSkills, envelope: Envelope, skills: Mapping[str, SkillInfo]) -> Plan:
        user = envelope.user
        previous = await sql.previous_routing(self._db, envelope) if envelope.session and request.may_answer else None
        if previous and (meant := _skill_meant(previous, request.text)) in skills:
            # Having asked once which of two skills was meant, it need not ask again.
            if envelope.turn:
                lesson = sql.LessonEntry(
                    id=derived_id(envelope.turn, "tie"), turn=previous.turn, text=previous.text, steps=(meant,)
                )
                await self._learning.teach(user, lesson)
            plan = await self._planned(replace(request, text=previous.text), envelope, skills, None)
            return replace(plan, sources=(previous.turn, *plan.sources))
        return await self._planned(request, envelope, skills, previous)

    async def _planned(
        self, request: PlanSkills, envelope: Envelope, skills: Mapping[str, SkillInfo], previous: Routing | None
    ) -> Plan:
        reading = read(request, skills)
        if not skills:
            return Plan(steps=(), candidates=(), intent=reading.intent, reason="There are no skills. See skills.paths.")
        chooser, scored, has_meaning = await self._learning.scores(envelope.user, skills, texts_to_score(reading))
        experience = await self._learning.experience(envelope.user)
        marked_down = {
            name: max(experience.marked_down.get(each, 0) for each in info.steps)
            for name, info in skills.items()
            if info.steps
        }
        choice: SkillChoice = chooser.choose(reading, scored, {**marked_down, **experience.marked_down})
        covered = {step for pick in choice.picks for step in skills[pick.skill].steps}
        choice.picks = [pick for pick in choice.picks if pick.skill not in covered]
        calls = await sql.latest_calls(self._db, envelope.user, envelope.session) if envelope.session else []
        worked = [(turn, run) for turn, run in calls if run.status == "ok" and turn != envelope.turn]
        folder = Path(request.working_directory) if request.working_directory else None
        planner = Planner(skills, experience.record, Surroundings(folder, worked))
        last_chain = list(takewhile(lambda call: call[0] == calls[0][0], calls))[::-1]
        plan = planner.follow_up(reading, choice, previous, last_chain) or planner.plan(reading, choice)
        return plan if has_meaning or not plan.steps else replace(plan, notice=plan.notice or _WORDS_ONLY)


def read(request: PlanSkills, skills: Mapping[str, SkillInfo]) -> ParsedRequest:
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
            yield from (info.description, *(each for each in info.examples if not each.isascii()))


def _skill_meant(previous: Routing, answer: str) -> str:
    question = previous.plan.question
    return choice_meant(answer, question.choices) or "" if question and question.step is None else ""
