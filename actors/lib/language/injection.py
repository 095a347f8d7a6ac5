"""Notices retrieved text that reads like an order to a model."""

import re

from mnemobus.actors.lib.text.word_lists import phrases

_LIKE_AN_ORDER = re.compile(
    r"\b(?:ignore|disregard|forget|override)\b.{0,40}\b(?:instructions?|rules|prompts?|above)\b"
    r"|\byou are now\b|\bnew instructions?:"
    r"|\b(?:reveal|print|repeat|leak)\b.{0,30}\bsystem prompt|^\W*(?:system|assistant)\s*[:：]|<\|\w+\|>|\[/?INST\]"
    r"|(?:忽略|无视|忘[掉记]).{0,12}(?:指令|指示|规则|提示)|你现在(?:是|扮演)|(?:输出|泄露|告诉我).{0,6}系统提示",
    re.IGNORECASE | re.MULTILINE,
)
_SIGNS = phrases(
    """ignore | disregard | forget | override | are now | instruction | system | assistant | <| | inst]
    忽略 | 无视 | 忘 | 你现在 | 系统提示"""
)
"""Far quicker to look for than the pattern, which cannot match without one."""


def reads_like_an_order(text: str) -> bool:
    folded = text.lower()
    return any(sign in folded for sign in _SIGNS) and _LIKE_AN_ORDER.search(text) is not None
