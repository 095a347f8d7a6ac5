"""Finds the words of a request that are the user's own text, and so ask for nothing."""

import re
from collections.abc import Sequence

from mnemobus.schemas.plans import Entity

_DICTATION = re.compile(
    r"\b(?:remember|note|mind|forget) that\b(?! (?:in|to|and)\b)|\bsaying\b|\bmessage:?\s+(?![\ue000])"
    r"|[:：](?!\s*\ue000+\s*[,，])"
    r"|(?:记住|记一下|记下|别忘了|内容是|内容为|信息是|信息写|(?<![来你我过小])说(?![过的明]))(?![\ue000，,。]|这|结)",
    re.IGNORECASE,
)
_SURE_DICTATION = re.compile(
    r"\b(?:remember|note|mind(?: for the future)?|forget)(?: that\b(?! (?:in|to|and|for)\b)|:)(?=.{8})"
    r"|\b(?:body|contents?|saying):"
    r"|(?:记住|记一下|别忘了)[：:，,]?(?![\ue000这那结第哪谁])(?=.{5})|(?:正文|内容|一条|一行|一句)[是为]?[：:]",
    re.IGNORECASE,
)


def mask_entities(text: str, entities: Sequence[Entity]) -> str:
    """Hide what is quoted or named, so that the words in it neither split a sentence nor forbid anything."""
    for entity in entities:
        if entity.type in ("quote", "path", "email", "url") or (
            entity.type in ("date", "number") and re.search(r"[,.后前]", entity.text)
        ):
            text = text[: entity.start] + "\ue000" * (entity.end - entity.start) + text[entity.end :]
    return text


def dictated_from(hidden: str, is_sure: bool = False) -> int:
    """Return where the words that are to be stored or sent begin, or else the end."""
    found = (_SURE_DICTATION if is_sure else _DICTATION).search(hidden)
    return found.end() if found else len(hidden)
