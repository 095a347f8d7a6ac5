"""The context engine's handlers."""

from mnemobus.actors.context.prompt import Plan
from mnemobus.bus import Actor, on
from mnemobus.schemas.memory import Recall
from mnemobus.schemas.sessions import SummariseSession
from mnemobus.schemas.thinking import BuildContext, Prompt

_RECALLED_RECORDS = 8


class ContextEngine(Actor):
    name = "context"

    @on
    async def build(self, query: BuildContext) -> Prompt:
        situation, settings = query.situation, self.bus.settings
        plan = Plan(
            situation, self.envelope.turn or self.envelope.id, settings.agent.name, settings.model.context_tokens
        )
        recall = Recall(
            text=situation.content,
            limit=_RECALLED_RECORDS,
            strict=False,
            without=plan.whole,
            time_zone=situation.time_zone,
        )
        summary = await self.ask(SummariseSession(without=plan.whole, max_tokens=plan.summary_tokens))
        layout = plan.lay_out(summary, (await self.ask(recall)).citations)
        await self.decide(
            "build_context",
            f"About {layout.used:,} of {layout.budget:,} tokens. History: {len(plan.whole)} whole, "
            f"{len(summary)} summary lines. Left out: {len(layout.left_out)}.",
            type="planning",
            output={"budget": layout.budget, "used": layout.used, "left_out_ids": layout.left_out},
        )
        return layout.prompt
