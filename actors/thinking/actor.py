"""The thinking orchestrator's handlers."""

import math

from msgspec.structs import replace

from mnemobus.actors.lib.language.sentences import mood_of, mood_of_message, sentences
from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.thinking.excerpts import trim_passage
from mnemobus.actors.thinking.model_reply import thought_from
from mnemobus.actors.thinking.plan_steps import claim_of, follow, nearest
from mnemobus.actors.thinking.replies import acknowledge, bearing_on, quote
from mnemobus.bus import Actor, InputError, NotFoundError, UnavailableError, on
from mnemobus.bus.errors import PromptTooLongError
from mnemobus.schemas.conversation import Citation
from mnemobus.schemas.knowledge import SearchKnowledge
from mnemobus.schemas.memory import Recall, Recollection
from mnemobus.schemas.model import Complete
from mnemobus.schemas.plans import PLANNING_SECONDS, Intent, Plan, PlannedStep, PlanSkills
from mnemobus.schemas.thinking import BuildContext, Prompt, Situation, Think, Thought

_RETRY_SHARE = 0.5
_QUOTED_PASSAGES = 2
_QUOTE_THRESHOLD = 0.75
"""With no model to judge it, a passage is quoted only if it is plainly on the question."""


class ThinkingOrchestrator(Actor):
    """Decides one step at a time and keeps nothing: each `think` brings the turn so far."""

    name = "thinking"
    start_from = "oldest"
    concurrency = 128

    @on(timeout=math.inf)
    async def think(self, command: Think) -> Thought:
        model, situation = self.bus.settings.model, command.situation
        if situation.route is not None:
            return follow(situation, situation.route)
        if call := situation.call:
            step, reason = PlannedStep(skill=call.skill, arguments=call.arguments, score=1.0), "It was called by name."
            intent = Intent(action="execute", entities=(), template="")
            return follow(situation, Plan(steps=(step,), candidates=(), intent=intent, reason=reason))
        if situation.skills_only:
            return follow(situation, await self._plan(situation))
        if model.provider == "none":
            return await self._without_model(situation)
        prompt = await self.ask(BuildContext(situation=situation), timeout=PLANNING_SECONDS)
        try:
            return await self._with_model(prompt, situation, "")
        except PromptTooLongError as refusal:
            needed = sum(prompt.assembly.used.values()) + prompt.assembly.budget.reserved
            try:
                smaller = BuildContext(situation=situation, max_tokens=int(needed * _RETRY_SHARE))
                prompt = await self.ask(smaller, timeout=PLANNING_SECONDS)
            except InputError:
                raise refusal from None
            return await self._with_model(prompt, situation, "smaller")

    async def _with_model(self, prompt: Prompt, situation: Situation, step: str) -> Thought:
        request = Complete(
            messages=prompt.messages,
            tools=prompt.tools,
            temperature=prompt.temperature,
            max_tokens=prompt.assembly.budget.reserved,
            stream=not situation.depth,
        )
        completion = await self.ask(request, step=step)
        if not completion.content and await self.bus.admin.forgotten(self.envelope.user, completion.sources):
            raise NotFoundError("Something that this reply drew on was forgotten while it was written. Ask again.")
        return thought_from(completion, prompt, situation)

    async def _plan(self, situation: Situation) -> Plan:
        was_asked = any(message.metadata.get("status") == "asked" for message in situation.conversation_history[-1:])
        request = PlanSkills(
            text=situation.content,
            working_directory=situation.working_directory,
            time_zone=situation.time_zone,
            may_answer=was_asked or not situation.conversation_history,
        )
        return await self.ask(request, timeout=PLANNING_SECONDS)

    async def _passages(self, question: str, situation: Situation) -> tuple[Citation, ...]:
        search = SearchKnowledge(text=question, k=_QUOTED_PASSAGES, for_prompt=True, time_zone=situation.time_zone)
        try:
            found = await self.ask(search)
        except UnavailableError:
            return ()
        return tuple(
            Citation(id=hit.id, source=hit.place, text=trim_passage(hit.text, question))
            for hit in found.hits
            if hit.relevance >= _QUOTE_THRESHOLD
        )

    async def _without_model(self, situation: Situation) -> Thought:
        content = situation.content
        mood = "question" if situation.message_type == "question" else mood_of_message(content)
        try:
            plan = await self._plan(situation)
        except UnavailableError:
            plan = None
        claim = claim_of(plan, mood)
        only_reads = plan and [step.skill for step in plan.steps] == ["file-read"]
        # A question about an attached file is answered from it, and is no request to print it.
        if plan and claim == "first" and not (mood == "question" and situation.attachments and only_reads):
            return follow(situation, plan)
        if mood != "question":
            thought = acknowledge(content, mood)
            if plan and mood == "instruction":
                reply = f"{thought.content}\n{nearest(plan, has_cjk(content))}".strip()
                thought = replace(thought, content=reply, candidates=plan.candidates)
            return thought
        question = " ".join(sentence for sentence in sentences(content) if mood_of(sentence) == "question") or content
        found = Recollection(citations=())
        if situation.has_memory:
            found = await self.ask(Recall(text=question, time_zone=situation.time_zone))
        passages = bearing_on(question, situation.attachments)
        if not passages:
            passages = await self._passages(question, situation)
            # Beside an answer from memory, words that are merely scattered over a passage are noise.
            passages = tuple(passage for passage in passages if not found.citations or bearing_on(question, [passage]))
        if plan and claim == "after memory" and not (found.citations or passages):
            return follow(situation, plan)
        return quote(content, found, passages)
