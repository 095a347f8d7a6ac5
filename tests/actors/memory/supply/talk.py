from mnemobus.bus import connect
from mnemobus.bus.ids import new_id
from mnemobus.schemas import AgentReply
from mnemobus.schemas.capture import HOOK, PromptCaptured


def in_project(bus, project):
    return connect(bus.home, user=bus.user, project=str(project), source=HOOK, settings=bus.settings)


async def converse(bus, *texts):
    """Capture prompts and replies by turns, in a new session."""
    session = new_id()
    for prompt, reply in zip(texts[::2], [*texts[1::2], "Done."], strict=False):
        turn = await bus.publish(PromptCaptured(content=prompt, agent="claude"), session=session)
        ending = AgentReply(content=reply, agent="claude", format="markdown", sources=(new_id(),))
        await bus.publish(ending, session=session, turn=turn)
