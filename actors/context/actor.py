"""The context engine's handlers."""

from mnemobus.actors.context.prompt import lay_out, usable_history
from mnemobus.bus import Actor, on
from mnemobus.schemas.memory import Recall
from mnemobus.schemas.thinking import BuildContext, Prompt

_RECALLED_RECORDS = 8


class ContextEngine(Actor):
    name = "context"

    @on
    async def build(self, query: BuildContext) -> Prompt:
        situation, settings = query.situation, self.bus.settings
        in_history = tuple(record.id for record in usable_history(situation))
        recall = Recall(
            text=situation.content,
            limit=_RECALLED_RECORDS,
            strict=False,
            without=in_history,
            time_zone=situation.time_zone,
        )
        recalled = (await self.ask(recall)).citations
        turn = self.envelope.turn or self.envelope.id
        layout = lay_out(situation, turn, recalled, settings.agent.name, settings.model.context_tokens)
        await self.decide(
            "build_context",
            f"{len(layout.prompt.messages)} messages take about {layout.used:,} of {layout.budget:,} tokens; "
            f"{len(layout.left_out)} records did not fit.",
            type="planning",
            output={"budget": layout.budget, "used": layout.used, "left_out_ids": layout.left_out},
        )
        return layout.prompt
