"""The decision graph."""

from mnemobus.actors.cli.explanation import describe_turn
from mnemobus.actors.cli.invocation import Invocation
from mnemobus.actors.cli.output import Result
from mnemobus.schemas.graph import ExplainTurn


async def explain(invocation: Invocation) -> Result:
    async with invocation.bus() as bus:
        explanation = await bus.ask(ExplainTurn(turn=invocation.options.turn))
    return Result(explanation, describe_turn(explanation))
