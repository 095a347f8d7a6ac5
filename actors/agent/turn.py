"""One turn: think, call, and think again."""

from msgspec.structs import replace

from mnemobus.actors.agent.calling import Caller
from mnemobus.bus import Bus
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.conversation import SkillRun, UserMessage
from mnemobus.schemas.tasks import AddTask
from mnemobus.schemas.thinking import Situation, Step, Think, Thought

_TITLE_CHARACTERS = 300
_RESULT_CHARACTERS = 2000


class Turn:
    """A plain loop. After a crash or an approval it runs again, and finished steps return from the journal."""

    def __init__(self, bus: Bus, caller: Caller, message: UserMessage) -> None:
        self.runs: list[SkillRun] = []
        self._bus = bus
        self._caller = caller
        self._situation = Situation(
            content=message.content,
            message_type=message.message_type,
            context=message.context,
            conversation_history=message.conversation_history,
            working_directory=message.working_directory,
            time_zone=message.time_zone,
            skills_only=message.skills_only,
            instructions=message.instructions,
        )

    async def finish(self) -> Thought:
        limit, name = self._bus.settings.agent.max_steps, "start"
        # The limit is against a model that goes round in circles. A plan has an end of its own.
        while len(self._situation.steps) < limit or self._situation.plan is not None:
            thought = await self._bus.ask(Think(situation=self._situation), step=name)
            if not thought.calls:
                await self._record_task(thought)
                return thought
            done = len(self.runs)
            for call in thought.calls:
                # Chained, because some servers give every call the same id.
                name = derived_id(name, call.id)
                self.runs.append(await self._caller.call(call, name, thought.sources))
            step = Step(
                content=thought.content, calls=thought.calls, results=tuple(self.runs[done:]), sources=thought.sources
            )
            self._situation = replace(self._situation, steps=(*self._situation.steps, step), plan=thought.plan)
        return Thought(
            reasoning="The step limit was reached.",
            content=f"I stopped after {limit} steps (agent.max_steps) without an answer. I tried: {self._calls()}",
            status="abstained",
            sources=self._situation.steps[-1].sources,
        )

    async def _record_task(self, thought: Thought) -> None:
        # A plan's figures are soon stale, and would be quoted as if they were not.
        if self.runs and thought.status == "answered" and self._situation.plan is None:
            title, result = self._situation.content[:_TITLE_CHARACTERS], thought.content[:_RESULT_CHARACTERS]
            await self._bus.publish(
                AddTask(title=title, description=self._calls(), result=result, sources=thought.sources)
            )

    def _calls(self) -> str:
        calls = (call for step in self._situation.steps for call in step.calls)
        return "; ".join(dict.fromkeys(f"{call.tool} {call.arguments[:_TITLE_CHARACTERS]}" for call in calls))
