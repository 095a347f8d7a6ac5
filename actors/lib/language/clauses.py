"""Splits a request into the things that it asks for, in the order in which they are to be done."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import lru_cache

from mnemobus.actors.lib.language.stance import stance_of
from mnemobus.actors.lib.text.word_lists import word_set
from mnemobus.schemas.plans import Entity

_VERBS = word_set(
    """add analyse check dig enumerate locate overwrite pass retrieve slap tack tally view
    analyze append attach book break build calculate call cancel cat change check combine commit compare
    compile compute convert copy count create crunch delete deploy display download draft drop dump e-mail email export
    extract fetch figure find fire format forward generate get give grep group jot keep let list log look ls mail make
    memorise memorize merge move note notify open output ping play post prepare print produce publish pull push put rank
    read recall record remember remind remove rename render run save scan schedule search send set share shoot show sort
    stash stick store sum summarise summarize take tell total transcribe translate turn update upload work write"""
)
_CHINESE_VERB = re.compile(
    r"发(?!票|布|现|展|生|货)|寄|邮件|通知|告诉|生成|导出|输出|做[成个一份]|出[个一份A-Za-z报]|整理|转成|(?<![息注容明题文])[写存记](?![录者忆])|保存|追加|加[到上一入]|放[到进]|新建|创建|提交(?!信息|说明|消息|备注)|commit"
    r"|建个|邮给|补一|塞|补[到上]|丢给|呈送|抄送|转发|检索|翻[出翻]|编制|弄成|瞅瞅|grep|分析(?!结果|报告)|统计(?!结果)|汇总(?!结果)|对比|比较|[算读看找查搜列]|打开|显示|回忆|删|翻译|上传|下载|推送|预[订定约]|设置|提醒|取消|修改|播放|运行|压缩",
    re.IGNORECASE,
)
_CHINESE_NO = r"[但也就先]*是?(?:别(?![忘的人])|不要|不用|不必|无需|不需要)"
_HARD = (
    r"[;；。！？\n]+|[.!?]+(?:\s+|$)|,?\s*(?:\band )?\b(?:then|after that|afterwards?|finally|lastly)\b,?|->|→"
    r"|&&|(?:^|(?<=\s))\(?[1-9][).、](?!\d)\s*"
    r"|[，,]?\s*(?:然后再?|接着|随后|最后(?![一\d几的])|顺[便手]|另外|完了(?:之后|以后)?)|，\s*(?:再|之后)"
)
_SOFT = (
    r",?\s+(?:and|but|plus|so)\s+|\s*[,，、+&]\s*(?:并且?|同时)?|\s+(?=(?:after|before|once|without)\s)|并且?(?![发行列])|(?<![合])并(?=发[给送到邮])|同时|再"
    r"|(?<![最然今之以稍午前\ue000])[之以]?后(?=[^\d一二三五十天面台端续])|之前(?=[先，,再])|(?<=[^\x00-\x7f])\s+(?=[^\x00-\x7f])(?![\ue000])(?<![\ue000]\s)"
    r"|(?<=[报告表果])(?=发[给到送]|邮件发)"
)
_BOUNDARY = re.compile(rf"(?P<hard>{_HARD})|{_SOFT}", re.IGNORECASE)
_FILLER = (
    r"(?:(?:please|pls|also|just|now|first|next|kindly|quickly|maybe|finally|then|and|you|can|could|would|will|go"
    r"|help|me|to|ahead|git)\s+)*"
)
_LEAD = re.compile(
    rf"\W*(?P<order>(?:after|before|once|when)\s+(?:you(?:'ve|'re| have| are)?\s+)?)?{_FILLER}(?P<word>[a-z'-]+)",
    re.IGNORECASE,
)
_NEGATIVE = word_set("don't dont do no not never without skip")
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
_MOST_CLAUSES = 24


@dataclass(frozen=True)
class Clause:
    start: int
    end: int


@lru_cache(maxsize=4)
def verbs_of(descriptions: tuple[str, ...]) -> frozenset[str]:
    """A skill's description starts with its verb, as in "Resize an image"."""
    firsts = {
        word for text in descriptions for word in re.findall(r"^[a-z]{3,}(?= (?:a|an|the|all|your)\b)", text.lower())
    }
    chinese = {text[:2] for text in descriptions if re.match(r"(?![帮请把我你这那今明昨])[\u4e00-\u9fff]{2}", text)}
    return _VERBS | chinese | {word.removesuffix("s") for word in firsts}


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


def split_clauses(hidden: str, verbs: Container[str]) -> list[Clause]:
    """A clause starts only where a verb follows, so "sales and returns" stays whole."""
    text = hidden
    boundaries = list(_BOUNDARY.finditer(text))
    clauses: list[Clause] = []
    start = 0
    for number, boundary in enumerate(boundaries):
        so_far = hidden[start : boundary.start()]
        later = (match.start() for match in boundaries[number + 1 : number + 4] if match[0])
        following = text[boundary.end() : next(later, len(text))]
        if not re.search(r"[\w\ue000]", so_far) or len(clauses) >= _MOST_CLAUSES:
            continue
        # "Don't analyze it and send it" forbids both. It takes a pause or a "but" to end that.
        if (
            stance_of(so_far) == "forbids"
            and not re.search(r"[,，;；.。!！\n]|but", boundary[0])
            and not re.match(r"\s*(?:直接|只|就)", following)
        ):
            continue
        is_dictated = dictated_from(so_far) < len(so_far)
        if not re.search(r"[\w\ue000]", following) and number + 1 < len(boundaries):
            continue
        is_sentence = boundary["hard"] and re.fullmatch(r"[\W\d]+", boundary[0])
        if (is_sentence and not is_dictated and following.strip()) or (
            _opens(following, verbs) and (boundary["hard"] or not is_dictated or _is_addressed(boundary[0], following))
        ):
            clauses.append(Clause(start, boundary.start() + 2 * (boundary[0] == "之前")))
            start = boundary.end()
    clauses.append(Clause(start, len(text)))
    return _in_order(clauses, text)


def gives_order(clause: str, verbs: Container[str]) -> bool:
    if clause.isascii():
        return (
            _opens(clause, verbs)
            or re.match(r"\W*i(?:'d| would)? (?:need|want|like)\b", clause, re.IGNORECASE) is not None
        )
    return bool(
        _CHINESE_VERB.match(clause.lstrip("先再 "))
        or re.search(r"帮|请|麻烦|把|给我|一[下份]|我要|想要|^[按给用从在]", clause)
    )


def _is_addressed(boundary: str, following: str) -> bool:
    """Dictation runs on over an "and", unless what follows is a step of its own, with a file or an address."""
    return re.search(r"[,，]|并", boundary) is not None and (
        "\ue000" in following or re.search(r"commit|提交", following) is not None
    )


def _opens(text: str, verbs: Container[str]) -> bool:
    if (not text[:2].isascii() and text[:2] in verbs) or re.search(
        r"(?:不要|不用|免)了?\W*$|^\s*(?:if|unless) |^如果|^要是|^只?要[A-Za-z]", text
    ):
        return True
    if re.match(_CHINESE_NO, text) or (not text.replace("\ue000", "").isascii() and _CHINESE_VERB.search(text)):
        return True
    # In "precision and recall" the second word is a noun. A verb has an object, or is one that needs none.
    if re.fullmatch(
        r"\s*(?:recall|record|list|search|note|format|output|total|count|run|work)\W*(?:(?:in|of|are|is)\b.*)?",
        text,
        re.IGNORECASE,
    ):
        return False
    lead = _LEAD.match(text.replace("’", "'"))
    if lead is None or "\ue000" in lead[0]:
        return False
    word = lead["word"].lower()
    stems = (
        (word, word[:-3], word[:-3] + "e", word[:-4], word[:-2], word[:-1])
        if word.endswith("ing") or (lead["order"] and word.endswith("ed"))
        else (word,)
    )
    return word in _NEGATIVE or any(stem in verbs for stem in stems)


def _in_order(clauses: list[Clause], text: str) -> list[Clause]:
    """ "A after B", "before A, B" and "A之前B" all do B first."""
    ordered = list(clauses)
    for number, clause in enumerate(clauses):
        words = text[clause.start : clause.end].strip().lower()
        is_last = number + 1 == len(clauses)
        if (
            number
            and not text[: clauses[number - 1].end].endswith("之前")
            and re.match(r"(?:不过|但是?)?(?:得|要)?先|(?:but )?first\b", words)
        ):
            ordered[number - 1 : number + 1] = ordered[number], ordered[number - 1]
        elif not is_last and (words.endswith("之前") or (number == 0 and words.startswith("before "))):
            ordered[number : number + 2] = ordered[number + 1], ordered[number]
        elif number and is_last and words.startswith(("after ", "once ")):
            ordered[number - 1 : number + 1] = ordered[number], ordered[number - 1]
    return ordered
