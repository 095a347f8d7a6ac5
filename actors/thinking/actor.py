"""The thinking orchestrator's handlers."""

import math
import re

from msgspec.structs import replace

from mnemobus.actors.text.sentences import mood_of, mood_of_message, sentences
from mnemobus.actors.text.terms import has_cjk
from mnemobus.actors.thinking.following import claim_of, follow, nearest
from mnemobus.actors.thinking.quoting import acknowledge, quote
from mnemobus.bus import Actor, ModelError, UnavailableError, on
from mnemobus.schemas.conversation import Citation
from mnemobus.schemas.knowledge import SearchKnowledge
from mnemobus.schemas.memory import Recall
from mnemobus.schemas.model import Complete, Completion
from mnemobus.schemas.plans import PLANNING_SECONDS, Plan, PlanSkills
from mnemobus.schemas.thinking import BuildContext, Prompt, Situation, Think, Thought

_QUOTED_PASSAGES = 2
_ANSWERS = 0.65
"""With no model to judge it, a passage is quoted only if it is plainly on the question."""


class ThinkingOrchestrator(Actor):
    """Decides one step at a time and keeps nothing: each `think` brings the turn so far."""

    name = "thinking"
    start_from = "oldest"
    concurrency = 128

    @on(timeout=math.inf)
    async def think(self, command: Think) -> Thought:
        model, situation = self.bus.settings.model, command.situation
        if situation.plan is not None:
            return follow(situation, situation.plan)
        if situation.skills_only:
            return follow(situation, await self._plan(situation))
        if model.provider == "none":
            return await self._without_model(situation)
        prompt = await self.ask(BuildContext(situation=situation), timeout=PLANNING_SECONDS)
        completion = await self.ask(
            Complete(
                messages=prompt.messages,
                tools=prompt.tools,
                temperature=prompt.temperature,
                max_tokens=prompt.assembly.budget.reserved,
                stream=True,
            )
        )
        return thought_from(completion, prompt)

    async def _plan(self, situation: Situation) -> Plan:
        was_asked = any(each.metadata.get("status") == "asked" for each in situation.conversation_history[-1:])
        request = PlanSkills(
            text=situation.content,
            working_directory=situation.working_directory,
            time_zone=situation.time_zone,
            may_answer=was_asked or not situation.conversation_history,
        )
        return await self.ask(request, timeout=PLANNING_SECONDS)

    async def _passages(self, question: str, situation: Situation) -> tuple[Citation, ...]:
        try:
            found = await self.ask(
                SearchKnowledge(text=question, k=_QUOTED_PASSAGES, for_prompt=True, time_zone=situation.time_zone)
            )
        except UnavailableError:
            return ()
        return tuple(
            Citation(id=each.id, source=each.place, text=each.text) for each in found.hits if each.relevance >= _ANSWERS
        )

    async def _without_model(self, situation: Situation) -> Thought:
        content = situation.content
        mood = "question" if situation.message_type == "question" else mood_of_message(content)
        try:
            plan = await self._plan(situation)
        except UnavailableError:
            plan = None
        claim = claim_of(plan, mood)
        if plan and claim == "first":
            return follow(situation, plan)
        if mood != "question":
            thought = acknowledge(content, mood)
            if plan and mood == "instruction":
                thought = replace(
                    thought,
                    content=f"{thought.content}\n{nearest(plan, has_cjk(content))}".strip(),
                    candidates=plan.candidates,
                )
            return thought
        question = " ".join(each for each in sentences(content) if mood_of(each) == "question") or content
        found = await self.ask(Recall(text=question, time_zone=situation.time_zone))
        passages = await self._passages(question, situation)
        if plan and claim == "after memory" and not (found.citations or passages):
            return follow(situation, plan)
        return quote(content, found, passages)


def thought_from(completion: Completion, prompt: Prompt) -> Thought:
    if completion.calls:
        reasoning = f"The model calls {', '.join(call.tool for call in completion.calls)}."
        return Thought(
            reasoning=reasoning, content=completion.content, calls=completion.calls, sources=completion.sources
        )
    if not completion.content.strip():
        raise ModelError("The model's reply was empty. Try again, or choose another model.")
    # In code, or straight after a variable's name, [1] is an index.
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", completion.content)
    cited = set(re.findall(r"(?<![a-z_])\[(\d+)\]", prose))
    citations = tuple(
        replace(citation, number=number) for number, citation in enumerate(prompt.citable, 1) if str(number) in cited
    )
    return Thought(
        reasoning=f"The model answers, citing {len(citations)} of the {len(prompt.citable)} records that it was shown.",
        content=completion.content + ("\n\n*(Cut off at the model's limit on length.)*" * completion.cut_short),
        format="markdown",
        citations=citations,
        sources=completion.sources,
    )
