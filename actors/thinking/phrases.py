"""What the agent says around what it quotes, in English and Chinese."""

from collections.abc import Sequence

from mnemobus.actors.lib.text.terms import has_cjk

_PHRASES = {
    "unknown": (
        "I don't know. Nothing that I hold answers that, and I have no language model to ask.",
        "我不知道。记忆里没有相关内容，也没有配置语言模型。",
    ),
    "unjudged": ("Unjudged search results:", "未经判断的搜索结果："),
    "earlier": ("Earlier ({0}): {1}", "此前（{0}）：{1}"),
    "noted": ("Noted.", "记下了。"),
    "facts": ("Noted, as {0} facts.", "记下了，共 {0} 条。"),
    "replaces": ("It replaces: {0}", "它取代了：{0}"),
    "corrected": ("Corrected: {0}", "已更正：{0}"),
    "what to correct": (
        "I can't tell what to correct. Say the whole fact as it should be.",
        "我不确定要更正哪一条。请把正确的内容完整说一遍。",
    ),
    "what is right": ("Sorry. What is the right value?", "抱歉。正确的是什么？"),
    "todo": ("To do: {0}", "已加入待办：{0}"),
    "due": ("{0} (due {1})", "{0}（{1} 到期）"),
    "done": ("Done: {0}", "已完成：{0}"),
    "no todos": ("There is nothing to do.", "没有待办事项。"),
    "nothing to forget": (
        "I found nothing that fits, so nothing was forgotten. For exact text: mnemobus memory forget --matching TEXT",
        "没有找到对应的记忆，所以什么也没删除。要按原文删除，请运行：mnemobus memory forget --matching 文字",
    ),
    "too much to forget": (
        "That would erase {0} records, too many to show here, so nothing was forgotten. See: mnemobus memory forget -h",
        "这会删除 {0} 条记录，太多了，无法逐条显示，所以什么也没删除。请看：mnemobus memory forget -h",
    ),
    "cannot": (
        "I can't do that: no skill fits, and no language model is configured (see [model] in the settings). "
        "I have kept the message.",
        "我做不到：没有合适的技能，也没有配置语言模型（见设置中的 [model]）。这条消息已经记下。",
    ),
    "small talk": (
        "I have no language model, so I don't chat. Tell me something to remember, or ask about it.",
        "我没有配置语言模型，不会闲聊。你可以告诉我要记住的事，或者问我记得什么。",
    ),
    "help": (
        "I keep the facts, rules and to-dos that you tell me, and answer from memory and from indexed documents. "
        "You can correct them, or ask me to forget them. My skills:",
        "我会记住你告诉我的事实、规则和待办，并根据记忆和已索引的文档回答。你可以更正它们，或让我忘掉。我的技能：",
    ),
}


def say(phrase: str, message: str, *values: object) -> str:
    """Return a phrase in the language of the user's message."""
    return _PHRASES[phrase][has_cjk(message)].format(*values)


def bulleted(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
