"""Answers a question with no language model: from an attached file, from memory, or from documents."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Literal

from msgspec.structs import replace

from mnemobus.actors.lib.language.dates import find_dates
from mnemobus.actors.lib.reader.client import ReaderClient
from mnemobus.actors.lib.reader.interpretation import Interpretation
from mnemobus.actors.lib.text.display import one_line
from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.thinking.phrases import bulleted, say
from mnemobus.actors.thinking.quotations import Quotation, candidates, choose, definitions, names_in
from mnemobus.bus import Bus, UnavailableError
from mnemobus.schemas.conversation import Citation
from mnemobus.schemas.graph import Decision
from mnemobus.schemas.knowledge import FindDefinitions, Passage, SearchKnowledge
from mnemobus.schemas.memory import Recall, Recollection
from mnemobus.schemas.thinking import Situation, Thought

_PASSAGES = 5
_LISTED = 24
_UNJUDGED = 3
_LIVE_RELEVANCE = 0.75
_NO_NEED_TO_LOOK_FURTHER = 0.8
_LEANING = ("follow_up", "earlier_follow_up", "complaint", "correction", "small_talk")
_WANTS: dict[str, Literal["answer", "earlier", "list", "recap"]] = {
    "earlier": "earlier",
    "earlier_follow_up": "earlier",
    "list": "list",
    "recap": "recap",
}


async def answer(bus: Bus, reader: ReaderClient, situation: Situation, meaning: Interpretation) -> Thought:
    request = await recall_for(reader, situation, meaning)
    attached, _ = await _from_passages(
        bus, reader, re.sub(r"@\S+", "", meaning.text), _as_passages(situation.attachments)
    )
    if attached:
        sources = {cited.id: cited.sources for cited in situation.attachments}
        attached = [replace(cited, sources=sources[cited.id]) for cited in attached]
        return _quoting(attached, "An attached file answers it.")
    nothing = Recollection(citations=(), confidence=None if reader.problem else 0.0, notice=reader.problem or None)
    found = await bus.ask(request) if situation.has_memory else nothing
    if found.confidence is None:
        return await _unjudged(bus, situation, request.text, found)
    is_for_memory_alone = request.wants in ("earlier", "recap") or (request.wants == "list" and found.citations)
    if found.confidence < _NO_NEED_TO_LOOK_FURTHER and not is_for_memory_alone:
        question = " ".join([*request.follows[:1], request.text])
        quoted, sure = await _from_documents(bus, reader, situation, question)
        if quoted and sure > found.confidence:
            return _quoting(quoted, "A document answers it.")
    if not found.citations:
        content = say("unknown", situation.content)
        return Thought(reasoning="Nothing held answers it.", content=content, notice=found.notice, status="abstained")
    texts = [cited.text for cited in found.citations]
    is_list = request.wants in ("list", "recap")
    said, earlier = (bulleted(texts), ()) if is_list else ("\n".join(texts), found.earlier)
    return Thought(
        reasoning="Memory answers it.",
        content="\n".join([said, *(say("earlier", situation.content, old.source, old.text) for old in earlier)]),
        answer=said,
        notice=found.notice,
        citations=_numbered(found.citations),
        sources=tuple(cited.id for cited in (*found.citations, *earlier)),
    )


async def recall_for(reader: ReaderClient, situation: Situation, meaning: Interpretation) -> Recall:
    """A follow-up is asked together with the exchange before it."""
    wants = _WANTS.get(meaning.kind, "answer")
    subject = " ".join(meaning.spans) if wants in ("list", "recap") else ""
    # A recap's days are no subject, and a reader that marks them has not found one.
    if wants == "recap" and find_dates(subject, date(2000, 1, 1)):
        subject = ""
    request = Recall(
        text=meaning.text,
        limit=_LISTED if wants in ("list", "recap") else 3,
        wants=wants,
        subject=subject,
        as_of=situation.as_of,
        time_zone=situation.time_zone,
    )
    said = [record.content[:300] for record in situation.conversation_history if record.role == "user"][-3:]
    if meaning.kind not in ("follow_up", "earlier_follow_up") or not said:
        return request
    kinds = [own.kind for own in await reader.classify(said) or ()]
    standing_alone = [text for text, kind in zip(said, kinds, strict=False) if kind not in _LEANING] or said[:1]
    topic, reply = standing_alone[-1], situation.conversation_history[-1]
    if wants == "earlier":
        # It asks the last question again, for another time.
        is_follow_up = kinds[-1:] == ["follow_up"]
        return replace(request, text=said[-1], follows=(topic,)) if is_follow_up else replace(request, text=topic)
    is_answer = reply.metadata.get("status") == "answered"
    if meaning.rejects_reply:
        request = replace(request, text=await _as_follow_up(reader, topic, meaning.text), without=reply.sources)
    return replace(request, follows=(topic, reply.content.partition("\n")[0][:200]) if is_answer else (topic,))


async def _as_follow_up(reader: ReaderClient, question: str, repair: str) -> str:
    """Reword "no, I meant staging" as "and staging?", which the reader knows."""
    for comparison in await reader.compare([(question, repair)]) or ():
        if comparison.new_values:
            meant = repair[comparison.new_values[0][0] : comparison.new_values[-1][1]]
            return f"{meant}呢" if has_cjk(repair) else f"and {meant}?"
    return repair


async def _from_documents(
    bus: Bus, reader: ReaderClient, situation: Situation, question: str
) -> tuple[list[Citation], float]:
    try:
        hits = (await bus.ask(SearchKnowledge(text=question, k=_PASSAGES, time_zone=situation.time_zone))).hits
        named = await bus.ask(FindDefinitions(names=names_in(question))) if hits else ()
    except UnavailableError:
        return [], 0.0
    # A database or a service was asked with the question's own values.
    if live := [hit for hit in hits if "/" not in hit.source and hit.relevance >= _LIVE_RELEVANCE][:2]:
        return [Citation(id=hit.id, source=hit.place, text=hit.text) for hit in live], 1.0
    return await _from_passages(bus, reader, question, [hit for hit in hits if "/" in hit.source], named)


async def _from_passages(
    bus: Bus, reader: ReaderClient, question: str, passages: Sequence[Passage], named: Sequence[Passage] = ()
) -> tuple[list[Citation], float]:
    read = [*definitions(question, named)[:3], *candidates(question, passages)]
    scores = await reader.score("relevance", [(question, quotation.read_as) for quotation in read])
    if not scores:
        return [], 0.0
    chosen, sure = choose(question, read, scores)
    shown = [
        {"id": quotation.passage.id, "text": one_line(quotation.text, 100), "score": round(score, 2)}
        for score, quotation in sorted(zip(scores, read, strict=True), key=lambda pair: -pair[0])[:3]
    ]
    reason = f"The best of {len(read)} sentences has a confidence of {sure:.2f}."
    await bus.publish(Decision(action="read_passages", reason=reason, output={"read": shown}), step=read[0].passage.id)
    return [
        Citation(id=quotation.passage.id, source=quotation.place, text=_worded(quotation)) for quotation in chosen
    ], sure


def _worded(quotation: Quotation) -> str:
    """Where a definition is, is the answer."""
    if quotation.is_definition:
        return f"{quotation.place}: {quotation.text}" if quotation.text else quotation.passage.source
    return quotation.text


def _quoting(citations: Sequence[Citation], reasoning: str) -> Thought:
    said = "\n".join(cited.text for cited in citations)
    places = [
        f"({cited.source})" for cited in citations if not cited.source.startswith(cited.text.partition(": ")[0] or " ")
    ]
    content = "\n".join([said, *dict.fromkeys(places)])
    sources = tuple(dict.fromkeys(source for cited in citations for source in (cited.id, *cited.sources)))
    return Thought(reasoning=reasoning, content=content, answer=said, citations=_numbered(citations), sources=sources)


async def _unjudged(bus: Bus, situation: Situation, question: str, found: Recollection) -> Thought:
    hits: Sequence[Passage] = ()
    with suppress(UnavailableError):
        hits = (await bus.ask(SearchKnowledge(text=question, k=2, for_prompt=True, time_zone=situation.time_zone))).hits
    passages = [Citation(id=hit.id, source=hit.place, text=one_line(hit.text, 400)) for hit in hits]
    citations = _numbered([*found.citations[:_UNJUDGED], *passages])
    listed = [say("unjudged", situation.content), *(f"[{cited.number}] {cited.text}" for cited in citations)]
    return Thought(
        reasoning="There is no reader, so the search results are given as they are.",
        content="\n".join(listed) if citations else say("unknown", situation.content),
        answer="",
        notice=found.notice,
        status="answered" if citations else "abstained",
        citations=citations,
        sources=tuple(cited.id for cited in citations),
    )


def _as_passages(attachments: Sequence[Citation]) -> list[Passage]:
    return [
        Passage(id=cited.id, source=cited.source, text=cited.text, score=0, relevance=1, collection="")
        for cited in attachments
    ]


def _numbered(citations: Sequence[Citation]) -> tuple[Citation, ...]:
    return tuple(replace(cited, number=number) for number, cited in enumerate(citations, 1))
