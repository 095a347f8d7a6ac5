"""Splits text into sentences, and tells what each one does: asks, instructs or states."""

import re
from typing import Literal

from mnemobus.actors.lib.text.word_lists import word_set

Mood = Literal["question", "instruction", "statement", "chatter"]

_CODE_BLOCK = re.compile(r"(```.*?(?:```|\Z))", re.DOTALL)
_BOUNDARY = re.compile(r"(?<=[。！？；])(?![”’」』）。！？])|(?<=[.!?])\s+(?=[^\sa-z])|(?<=[!?])\s+|\n+")
_ABBREVIATION = re.compile(r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|No|e\.g|i\.e)|\b[A-Z]|^\d+)\.$")

_OPENER = r"(?:(?:hey|hi|so|and|but|ok|okay|well|now|also|btw|then|sorry|hmm)\b[\s,]*)*"
_WH = r"(?:what|who|whom|whose|which|where|when|why|how)"
_AUXILIARY = r"(?:do|does|did|is|are|was|were|am|can|could|will|would|should|has|have|had)"
_ENGLISH_QUESTION = re.compile(
    _OPENER
    + rf"(?:{_WH}(?:'?s|'re|'d)?\b(?! (?:a|an|i|we)\b)"
    + rf"|{_AUXILIARY}(?:n'?t)? (?:i|you|we|he|she|they|there|my|our|your)\b"
    + r"|(?:is|are|was|were|does|did)(?:n'?t)? \w"
    + rf"|(?:please )?(?:tell me|remind me (?:of|about|{_WH})|recall|i (?:wonder|forgot|forget) {_WH})\b)",
    re.IGNORECASE,
)
_CHINESE_QUESTION = re.compile(
    r"(?:[吗么]|(?<![着在])呢|来着|了没有?)\W*$|^请问|告诉我"
    r"|(?<![没不])(?:什么|啥|谁|哪(?!怕)|怎么|怎样|如何|多少|多[久大长远高])(?![^，。]{0,3}[都也])"
    r"|(?<![好这那前十没过])几(?![乎何])(?![个天年次][前后])|是否|(.)[不没]\1"
)
_REMEMBER = re.compile(
    _OPENER + r"(?:please )?(?:remember|note|keep in mind|don't forget|fyi)\b(?: that)?[\s:,]*"
    r"|(?:请|帮我|你|麻烦)*(?:记住|记一下|记下来?|记着|别忘了)[\s:：,，]*",
    re.IGNORECASE,
)
_POLITE = re.compile(
    _OPENER + r"(?:please\b|(?:can|could|would|will) you (?!tell|remind|recall|remember)|help me\b|let's\b"
    r"|i(?:'d| would)? (?:want|need|like) you to\b)|(?:请(?![问假客])|帮我|帮忙|麻烦你?|给我|替我|能不能帮|可以帮)",
    re.IGNORECASE,
)
_ENGLISH_VERBS = word_set(
    """add analyse analyze build calculate change check commit compare compute convert create debug delete
    deploy describe draft draw edit explain export find fix format generate give implement improve install
    list make open optimise optimize plot print refactor remove rename rewrite run search send show sort
    summarise summarize translate update write"""
)
_CHINESE_VERB = re.compile(
    r"(?:再|然后|先|现在|接着)?(?:把|添加|加上|加一?个|增加|新增|新建|创建|生成|编写|写一?[个篇段首封]|修改|改成|改一下|修复"
    r"|删除|删掉|去掉|优化|重构|实现|分析|总结|翻译|解释|列出|运行|执行|发送|打开|检查|搜索|计算|导出|画一?[个张]|做一?个)"
)
_DECLARATIVE = re.compile(r"是|在|了|过|\b(?:is|are|was|were|has|have|takes|runs|starts)\b", re.IGNORECASE)
_CHATTER = re.compile(
    r"(?:(?:hi|hello|hey|thanks|thank you|thx|ok|okay|k|yes|yeah|yep|no|nope|sure|cool|great|nice|good|fine|bye"
    r"|goodbye|lol|haha|hmm|wow|got it|i see|sounds good|good (?:morning|night)|there|a lot|so much)\b"
    r"|你好|您好|谢谢你?|多谢|好的?|嗯|哦|行|可以|收到|明白了?|知道了|再见|哈|对|是的|[啊呀吧\W_])*+",
    re.IGNORECASE,
)


def sentences(text: str) -> list[str]:
    """Return the sentences, word for word. A fenced block of code is one."""
    found: list[str] = []
    for piece in _CODE_BLOCK.split(text):
        parts = [piece] if piece.startswith("```") else _BOUNDARY.split(piece)
        for number, part in enumerate(filter(None, map(str.strip, parts))):
            if number and _ABBREVIATION.search(found[-1][-8:]):
                found[-1] += " " + part
            else:
                found.append(part)
    return found


def mood_of(sentence: str) -> Mood:
    sentence = sentence.replace("’", "'").strip()[:2000]
    asks = sentence.rstrip("\"'”)）!！ ").endswith(("?", "？"))
    if _CHATTER.fullmatch(sentence):
        return "chatter"
    if _REMEMBER.match(sentence) and not asks:
        return "statement"
    worded_as_question = _ENGLISH_QUESTION.match(sentence) or _CHINESE_QUESTION.search(sentence)
    if is_polite(sentence) and not _ENGLISH_QUESTION.match(sentence.lower().replace("you", "", 1)):
        return "question" if re.search("告诉我|查一下|想想", sentence) else "instruction"
    if asks or (worded_as_question and not sentence.endswith(("!", "！"))):
        return "question"
    first, *rest = sentence.lower().split()
    if (first in _ENGLISH_VERBS and rest) or _CHINESE_VERB.match(sentence):
        return "statement" if _DECLARATIVE.search(" ".join([first, *rest[:3]])) and first[0] != "把" else "instruction"
    return "statement"


def mood_of_message(text: str) -> Mood:
    """Return what a whole message most needs: an answer, then an action, then keeping."""
    moods = {mood_of(sentence) for sentence in sentences(text)}
    ranked: tuple[Mood, ...] = ("question", "instruction", "statement")
    return next((mood for mood in ranked if mood in moods), "chatter")


def is_polite(sentence: str) -> bool:
    return _POLITE.match(sentence) is not None


def statements(text: str) -> list[str]:
    """Return the sentences that state something, without a leading "remember that"."""
    stated = [sentence for sentence in sentences(text) if mood_of(sentence) == "statement"]
    bare = [sentence[match.end() :] if (match := _REMEMBER.match(sentence)) else sentence for sentence in stated]
    return [sentence for sentence in bare if sentence]
