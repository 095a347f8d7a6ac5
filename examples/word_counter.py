from mnemobus.bus import Actor, on
from mnemobus.schemas import Event, UserMessage


class WordsCounted(Event):
    words: int


class WordCounter(Actor):
    @on
    async def count(self, message: UserMessage) -> None:
        await self.publish(WordsCounted(len(message.content.split())))
