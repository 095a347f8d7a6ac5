"""The thinking orchestrator's handlers."""

import math
import re

from msgspec.structs import replace

from mnemobus.actors.text.sentences import mood_of, mood_of_message, sentences
from mnemobus.actors.thinking.quoting import acknowledge, quote
from mnemobus.bus import Actor, ModelError, on
from mnemobus.schemas.memory import Recall
from mnemobus.schemas.model import Complete, Completion
from mnemobus.schemas.thinking import BuildContext, Prompt, Situation, Think, Thought


class ThinkingOrchestrator(Actor):
    """Decides one step at a time and keeps nothing: each `think` brings the turn so far."""

    name = "thinking"
    start_from = "oldest"
    concurrency = 128

    @on(timeout=math.inf)
    async def think(self, command: Think) -> Thought:
        model, situation = self.bus.settings.model, command.situation
        if model.provider == "none":
            return await self._without_model(situation)
        if not model.tools:
            situation = replace(situation, tools=())
        prompt = await self.ask(BuildContext(situation=situation))
        completion = await self.ask(Complete(messages=prompt.messages, tools=situation.tools, stream=True))
        return thought_from(completion, prompt)

    async def _without_model(self, situation: Situation) -> Thought:
        content = situation.content
        mood = "question" if situation.message_type == "question" else mood_of_message(content)
        if mood != "question":
            return acknowledge(content, mood)
        question = " ".join(each for each in sentences(content) if mood_of(each) == "question") or content
        return quote(content, await self.ask(Recall(text=question, time_zone=situation.time_zone)))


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
