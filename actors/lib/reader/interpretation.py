"""Works out what a message is, what it states and what it asks. Memory and thinking both go by this."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass

from mnemobus.actors.lib.language.sentences import mood_of_message, sentences
from mnemobus.actors.lib.language.words import content_words, words
from mnemobus.actors.lib.reader.client import STATEMENT_KINDS, Classified, ReaderClient
from mnemobus.actors.lib.text.ngram_model import load_model
from mnemobus.schemas.conversation import HistoryRecord, MessageType
from mnemobus.schemas.reader import MessageKind

QUESTION_KINDS: frozenset[MessageKind] = frozenset(
    {"question", "follow_up", "earlier", "earlier_follow_up", "list", "recap"}
)
_LONGEST_FACT = 500
_SENTENCES_AT_EACH_END = 3
_SURE = 0.8
_MAY_BE_DONE = 0.1
_ENOUGH_TO_ACT, _ENOUGH_TO_REWRITE = 0.45, 0.95
_JOINER = re.compile(
    r"(?:(?:[，。；、！\n]|[,;.!] )\s*(?:(?:and|but|also|plus),? |(?:另外|还有|而且|但是?|然后)，?)?"
    r"(?P<kept>[a-z]{2,4},? |[^\W\da-z]{1,2}，?)?| (?:and|but) |(?<=[^\x00-\x7f]) +)\Z",
    re.IGNORECASE,
)
_PARTING = re.compile(r"[,;.:+&\n，。；、：和跟]|\b(?:and|then|also)\b|还有|以及|再")
_CLAUSE = re.compile(r"\S \S+ \S|[^\x00-\x7f].{3}|.{3}[^\x00-\x7f]")
"""Enough words to state something. "At work," only leads in to what follows."""
_MOST_KEYWORDS = 5
_LONGEST_LEAD_IN = 32
_LONGEST_BARE_VALUE = 40
_WITHOUT_READER: dict[str, MessageKind] = {"instruction": "request", "chatter": "small_talk", "question": "question"}


@dataclass(frozen=True)
class Interpretation:
    kind: MessageKind
    text: str
    """The part of the message that is of this kind."""
    spans: tuple[str, ...] = ()
    """A to-do's titles, or what is to be listed, ticked off or forgotten."""
    facts: tuple[tuple[MessageKind, str], ...] = ()
    """What it states, each with its kind of statement. A long message has none, and is kept whole."""
    request_odds: float = 1.0
    is_note: bool = False
    """It is too long to be read through, and may state things whatever its kind."""
    may_finish_task: bool = False
    """A statement that could report a to-do as done."""
    rejects_reply: bool = False
    """A follow-up says that the last reply was about the wrong thing."""


async def interpret(
    reader: ReaderClient, content: str, message_type: MessageType = "request", history: Sequence[HistoryRecord] = ()
) -> Interpretation:
    text = content.strip()
    parts = sentences(text)
    is_long = len(text) > _LONGEST_FACT
    if is_abridged := len(parts) > 2 * _SENTENCES_AT_EACH_END:
        parts[_SENTENCES_AT_EACH_END:-_SENTENCES_AT_EACH_END] = []
    parts = parts if len(parts) > 1 else []
    asked_back = [record.content for record in history[-2:-1] if history[-1].metadata.get("status") == "asked"]
    classified = await reader.classify([text, *parts, *asked_back])
    mood = mood_of_message(text)
    if classified is None:
        kind = "question" if message_type == "question" else _WITHOUT_READER.get(mood, "statement")
        return Interpretation(kind, text, facts=((kind, text),) * (kind == "statement" and not is_long))
    whole, kind = classified[0], classified[0].kind
    if kind in ("todo", "correction", "forget") and whole.odds[kind] < _ENOUGH_TO_ACT:
        kind = "statement" if whole.states > whole.odds["request"] else "request"
    # Unless it follows a question, a correction that is none would write over what was just said.
    follows_note = not history or history[-1].metadata.get("status") == "noted"
    if kind == "correction" and follows_note and whole.odds[kind] < _ENOUGH_TO_REWRITE:
        kind = "statement"
    # Small talk is never recalled, so the plainer classifier must agree.
    if kind == "small_talk" and mood == "statement" and len(content_words(text[:200])) > 1:
        kind = "statement"
    has_question_mark = text.endswith(("?", "？"))
    is_remark = kind in STATEMENT_KINDS or kind in ("small_talk", "correction", "todo_done")
    is_remark = is_remark or (kind == "todo" and whole.odds[kind] < _SURE)
    # A client's own guess at the type counts for nothing. One that differs from it is the user's word.
    if is_remark and (has_question_mark or (message_type == "question" and mood != "question")):
        return Interpretation("question", text, request_odds=whole.odds["request"], is_note=is_long or is_abridged)
    if kind == "correction" and _repairs_question(text, history):
        return Interpretation("follow_up", text, request_odds=0.0, rejects_reply=True)
    is_bare_value = len(text) <= _LONGEST_BARE_VALUE and not has_question_mark and mood == "statement"
    if (
        asked_back
        and classified[-1].kind in ("complaint", "correction")
        and kind in ("question", "follow_up")
        and is_bare_value
    ):
        return Interpretation("correction", text, request_odds=0.0)
    own = list(zip(parts, classified[1:], strict=False))
    if mixed := _statements_and_asking(own, whole):
        return dataclasses.replace(mixed, facts=(), is_note=True) if is_long or is_abridged else mixed
    facts = await _with_kinds(reader, whole, split_facts(text, whole.spans)) if kind in STATEMENT_KINDS else ()
    spans = _parts(text, whole.spans)
    may_finish = kind in STATEMENT_KINDS and whole.odds["todo_done"] > _MAY_BE_DONE
    is_note = kind not in STATEMENT_KINDS and (is_long or is_abridged)
    return Interpretation(kind, text, spans, () if is_long else facts, whole.odds["request"], is_note, may_finish)


def _parts(text: str, spans: Sequence[tuple[int, int]]) -> tuple[str, ...]:
    """Spans with no mark or conjunction between them are one, as the reader may stumble over a rare word."""
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        if joined and not _PARTING.search(text, joined[-1][1], start):
            start = joined.pop()[0]
        joined.append((start, end))
    return tuple(text[start:end] for start, end in joined)


def _repairs_question(text: str, history: Sequence[HistoryRecord]) -> bool:
    """After a question, "no, I meant staging" asks anew, and "no, it's 6381" corrects the answer."""
    said = [record.content for record in history[-2:] if record.role == "user"]
    was_asked = bool(said) and history[-1].metadata.get("status") in ("answered", "abstained")
    # A language model answers statements too.
    was_asked = was_asked and (history[-1].metadata.get("format") == "text" or mood_of_message(said[0]) == "question")
    return was_asked and load_model("repairs").label_of(text) == "question"


def is_terse(text: str) -> bool:
    """Tell whether it is a few words with no grammar between them."""
    own = words(text[:200])
    return len(own) <= _MOST_KEYWORDS and len(own) == len(content_words(text[:200]))


def _statements_and_asking(parts: Sequence[tuple[str, Classified]], whole: Classified) -> Interpretation | None:
    """Read a message such as "I moved to Lyon. Where is my dentist?" sentence by sentence."""
    asking = [
        (text, own)
        for text, own in parts
        if (own.kind in QUESTION_KINDS and text.endswith(("?", "？"))) or own.odds["todo"] > _SURE
    ]
    stated = [(text, own) for text, own in parts if own.states > _SURE and not text.endswith(("?", "？"))]
    if not asking or not stated or whole.kind == "request":
        return None
    last_text, last = asking[-1]
    facts = tuple((own.kind, fact) for text, own in stated for fact in split_facts(text, own.spans))
    spans = _parts(last_text, last.spans)
    kind = "question" if last.kind == "follow_up" else last.kind
    return Interpretation(kind, last_text, spans, facts, whole.odds["request"])


async def _with_kinds(
    reader: ReaderClient, whole: Classified, facts: Sequence[str]
) -> tuple[tuple[MessageKind, str], ...]:
    own = await reader.classify(facts) if len(facts) > 1 else None
    kinds = [part.kind if part.kind in STATEMENT_KINDS else "statement" for part in own or [whole] * len(facts)]
    return tuple(zip(kinds, facts, strict=True))


def split_facts(text: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    """Cut a statement where the reader's spans start. Only a short lead-in and the joining words are dropped."""
    starts = [start for start, end in spans if end - start > 3]
    first = starts[0] if starts and starts[0] <= _LONGEST_LEAD_IN else 0
    is_mid_word = text[first - 1 : first].isalnum() and text[first - 1 : first + 1].isascii()
    # "Remember that" can go. A lead-in with a number, or with anything that the reader marked, cannot.
    says_something = re.search(r"\d", text[:first]) or any(start < first for start, _ in spans)
    start, facts = 0 if is_mid_word or says_something else first, []
    for next_start in starts[1:]:
        # Without a mark or a conjunction before it, or inside code, a span only goes on from the last.
        joiner = _JOINER.search(text, start + 1, next_start)
        if joiner and _CLAUSE.search(text, start, joiner.start()) and text.count("`", 0, next_start) % 2 == 0:
            facts.append(text[start : joiner.start()].strip())
            start = joiner.start("kept") if joiner["kept"] else next_start
    return [*facts, text[start:].strip()]
