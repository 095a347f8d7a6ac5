"""What the agent says when it has no language model: what it holds, word for word, or that it cannot."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from mnemobus.actors.lib.language.requests import ASKS_TO_FORGET
from mnemobus.actors.lib.language.sentences import Mood, sentences
from mnemobus.actors.lib.text.terms import has_cjk, terms
from mnemobus.schemas.conversation import Citation
from mnemobus.schemas.memory import Recollection
from mnemobus.schemas.thinking import Thought

_WORDING = {
    "found": ("From memory:", "记忆中有："),
    "documents": ("From what I hold:", "我保存的内容里有："),
    "unknown": (
        "I don't know. Nothing in my memory answers that, and I have no language model to ask.",
        "我不知道。记忆里没有相关内容，也没有配置语言模型。",
    ),
    "statement": ("Noted.", "记下了。"),
    "instruction": (
        "I can't do that: no skill fits, and no language model is configured (see [model] in the settings). "
        "I have kept the message.",
        "我做不到：没有合适的技能，也没有配置语言模型（见设置中的 [model]）。这条消息已经记下。",
    ),
    "forget": (
        "I don't erase anything from a chat, since it cannot be undone. Run: mnemobus memory forget --matching TEXT",
        "删除无法撤销，所以我不在对话里删除记忆。请运行：mnemobus memory forget --matching 文字",
    ),
    "chatter": (
        "I have no language model, so I don't chat. Tell me something to remember, or ask about it.",
        "我没有配置语言模型，不会闲聊。你可以告诉我要记住的事，或者问我记得什么。",
    ),
}


def _say(what: str, message: str) -> str:
    return _WORDING[what][has_cjk(message)]


def bearing_on(question: str, attachments: Sequence[Citation]) -> tuple[Citation, ...]:
    """Return the attached sentence that has most of the question's words, if it has half of them."""
    wanted = set(terms(re.sub(r"@\S+", "", question)))
    shared = [
        (len(wanted.intersection(terms(sentence))), replace(attachment, text=sentence))
        for attachment in attachments
        for sentence in sentences(attachment.text)
    ]
    count, best = max(shared, key=lambda pair: pair[0], default=(0, None))
    return (best,) if best and 2 * count >= len(wanted) > 0 else ()


def quote(question: str, found: Recollection, passages: tuple[Citation, ...]) -> Thought:
    if not found.citations and not passages:
        reasoning = "It is a question, and no record answers it."
        return Thought(reasoning=reasoning, content=_say("unknown", question), notice=found.notice, status="abstained")
    citations = tuple(replace(cited, number=number) for number, cited in enumerate((*found.citations, *passages), 1))
    quotations = "".join(f"\n[{cited.number}] {cited.text}" for cited in citations)
    return Thought(
        reasoning="It is a question and there is no language model, so the records that answer it are quoted.",
        content=_say("documents" if passages else "found", question) + quotations,
        notice=found.notice,
        citations=citations,
        sources=tuple(cited.id for cited in citations),
    )


def acknowledge(message: str, mood: Mood) -> Thought:
    if ASKS_TO_FORGET.match(message):
        reasoning = "It asks for something to be forgotten."
        return Thought(reasoning=reasoning, content=_say("forget", message), status="abstained")
    if mood == "instruction":
        reasoning = "It asks for something to be done, and there is no language model to do it."
        return Thought(reasoning=reasoning, content=_say(mood, message), status="abstained")
    reasoning = "It states something, which memory keeps." if mood == "statement" else "It neither asks nor states."
    return Thought(reasoning=reasoning, content=_say(mood, message), status="noted")
