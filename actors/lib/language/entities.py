"""Finds what a request names: dates, paths, numbers, addresses, formats and quotations."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import Any

from mnemobus.actors.lib.language.dates import find_dates, number_named
from mnemobus.actors.lib.text.terms import CJK
from mnemobus.schemas.plans import Entity, EntityType

Span = tuple[int, int, Any]

_URL = re.compile(r"https?://[!#-&(-;=?-~]+(?<![.,;:!?)])")
_EMAIL = re.compile(
    r"(?<![A-Za-z0-9._%+-])[A-Za-z0-9._%+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*(?:\.[A-Za-z]{2,}|(?<=localhost))"
)
_QUOTE = re.compile(
    r"\"([^\"]+)\"|“([^”]+)”|「([^」]+)」|『([^』]+)』|《([^》]+)》|`([^`]+)`|‘([^’]+)’(?![a-z])|(?<![A-Za-z\d])'((?:[^']|'(?=[a-z]))+)'(?![A-Za-z\d])"
)
_EXTENSIONS = (
    "csv|tsv|jsonl?|ndjson|xls[xm]?|ods|pdf|md|markdown|txt|rst|docx?|pptx?|html?|xml|ya?ml|toml|ini|cfg|conf|env|log|lock"
    "|py|ipynb|[jt]sx?|java|go|rs|cpp|c|h|rb|php|sh|sql|css|vue|png|jpe?g|gif|svg|webp|mp[34]|wav|mov|avi|zip|tar|gz|db|bak"
)
_ENDING = re.compile(
    rf"\.(?P<known>{_EXTENSIONS})(?![A-Za-z0-9_/]|\.\w)|\.[A-Za-z][A-Za-z0-9]{{0,7}}(?![A-Za-z0-9_/]|\.\w)",
    re.IGNORECASE,
)
_BREAK = "\\s,;:!?\"'`<>|*，。；：！？、“”‘’「」"
_RUN = re.compile(rf"[^{_BREAK}]*\Z")
_LEAD_IN = re.compile(
    r".*(?:[存写加放出制到送发换改生做]+[到进入至为成给]|把|将|叫做?|名[为字]是?|新建一?个?|创建一?个?|生成|打开|读取|查看|分析|统计|汇总|一下|看看|文件(?=\w{2})|^[给往在从用读看])"
)
_FOLDER = re.compile(
    rf"(?<![\w/.~-])(?:~|\.\.?)?/[^{_BREAK}{CJK}]+(?<!\.)|(?<=[{CJK}])(?:~|\.\.?)?/[^{_BREAK}{CJK}]+(?<!\.)"
    rf"|(?<![A-Za-z0-9/.-])(?:[A-Za-z0-9_.-]+/)+(?![A-Za-z0-9_])|(?<![\w.])\.\.(?![\w.])"
)
_WORD = re.compile(rf"[^{_BREAK}{CJK}()]+(?<!\.)|[{CJK}]+")
_PLACE_BEFORE = re.compile(
    r"\b(?:in|under|inside|within|folder|directory|dir|file|ls|list|cat|open|read|is|of)(?: the| my)? \Z", re.IGNORECASE
)
_PLACE_AFTER = re.compile(r"\s*(?:folder|directory|dir\b|目录|文件夹|[里下中]|有多大)", re.IGNORECASE)
_FORMATS = {"excel": "xlsx", "spreadsheet": "xlsx", "xls": "xlsx", "电子表格": "xlsx", "markdown": "md"}
_FORMAT = re.compile(
    r"(?<![A-Za-z])(?:pdf|excel|xlsx?|spreadsheet|markdown|md|csv|tsv|json|html|docx|png)(?![A-Za-z])|电子表格",
    re.IGNORECASE,
)
_SPELLED = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = re.compile(
    r"(?<![A-Za-z\d_.])-?(?:\d{1,3}(?:,\d{3})+|\d{1,18})(?:\.\d+)?(?![\d_]|\.\d)(?P<scale>[万亿])?"
    rf"|\b(?P<word>{'|'.join(_SPELLED)})\b"
    r"|(?P<han>(?<=[前第])[一二两三四五六七八九十]{1,3}|[二两三四五六七八九十][一二三四五六七八九十]{0,2}(?=[个名条位款大次份张行]))",
    re.IGNORECASE,
)
_THROUGH = re.compile(r"\s*(?:to|through|thru|until|till|[-–—~～到至])\s*", re.IGNORECASE)
_BARE_MONTH = re.compile(
    r"\b(?:January|February|March|April|May(?! [Ii]\b)|June|July|August|September|October|November|December|Q[1-4])\b"
    r"|\b(?:january|february|april|june|july|august|september|october|november|december|q[1-4])\b"
    r"|(?<=for )(?:march|may)\b"
)
_BARE_YEAR = re.compile(r"(?:(?<=for )|(?<=with )|(?<=vs )|(?<=the )|(?<=ze )|(?<=are ))(?:19|20)\d\d\b(?![-/.]\d)")
_YEAR_MONTH = re.compile(r"(?<![\w-])((?:19|20)\d\d)[-/](0?[1-9]|1[0-2])(?![\d/-])", re.ASCII)
_USUAL_FILE = re.compile(
    r"(?<![A-Za-z0-9_./-])(?:README|LICEN[CS]E|CHANGELOG|VERSION|NOTICE|AUTHORS|(?:Make|Docker|Proc|Gem)file"
    r"|\.(?:[a-z]+ignore|[a-z]+rc|editorconfig|env(?:\.[a-z]+)?))(?![A-Za-z0-9_/]|\.\w)"
)
_LONGEST_PATH = 200
_HIDDEN = "\x1f"


def find_entities(text: str, today: date, exists: Callable[[str], bool] = lambda _: False) -> tuple[Entity, ...]:
    """Return them in order. Only `exists` can tell where a path with spaces, or amid Chinese, begins."""
    entities: list[Entity] = []
    left = text

    def take(kind: EntityType, found: Sequence[Span]) -> None:
        nonlocal left
        for start, end, value in found:
            if _HIDDEN not in left[start:end]:
                entities.append(Entity(type=kind, text=text[start:end], value=value, start=start, end=end))
                left = left[:start] + _HIDDEN * (end - start) + left[end:]

    for match in _QUOTE.finditer(text):
        inner = match[match.lastindex or 0]
        take(_kind_of_quoted(inner, exists), [(*match.span(), inner)])
    take("url", [(*match.span(), match[0]) for match in _URL.finditer(left)])
    take("email", [(*match.span(), match[0]) for match in _EMAIL.finditer(left)])
    take("path", list(_files(left, exists)))
    take("path", [(*match.span(), match[0]) for match in _USUAL_FILE.finditer(left)])
    take("path", list(_folders(left, exists)))
    take("date", _dates(left, today))
    take(
        "format",
        [(*match.span(), _FORMATS.get(match[0].lower(), match[0].lower())) for match in _FORMAT.finditer(left)],
    )
    take("number", list(_numbers(left)))
    return tuple(sorted(entities, key=lambda entity: entity.start))


def with_entities_as(
    text: str, entities: Sequence[Entity], word: Callable[[Entity], str], start: int = 0, end: int | None = None
) -> str:
    """Return a stretch of the text with each entity in it replaced."""
    parts, end = [], len(text) if end is None else end
    for entity in entities:
        if start <= entity.start and entity.end <= end:
            parts += [text[start : entity.start], word(entity)]
            start = entity.end
    return "".join([*parts, text[start:end]])


def _kind_of_quoted(inner: str, exists: Callable[[str], bool]) -> EntityType:
    if _EMAIL.fullmatch(inner):
        return "email"
    if _URL.fullmatch(inner):
        return "url"
    has_ending = any(
        match["known"] and match.end() == len(inner) for match in _ENDING.finditer(inner[-12:].rjust(len(inner)))
    )
    # "update README.md" is a commit message. A new file's name with spaces has few of them, or a folder.
    looks_like_path = has_ending and (
        " " not in inner or "/" in inner or exists(inner) or not re.match(r"[A-Za-z]+ .*[A-Z_]{3}", inner)
    )
    return "path" if looks_like_path or (re.search(r"[ /]", inner) and exists(inner)) else "quote"


def _files(text: str, exists: Callable[[str], bool]) -> Iterator[Span]:
    floor = 0
    for ending in _ENDING.finditer(text):
        end = ending.end()
        earliest = max(floor, end - _LONGEST_PATH, text.rfind(_HIDDEN, 0, end) + 1)
        run = _RUN.search(text, earliest, ending.start())
        start = run.start() if run else ending.start()
        if lead_in := _LEAD_IN.match(text[start : ending.start()].partition("/")[0]):
            start += lead_in.end() * (start + lead_in.end() < ending.start())
        starts = [at for at in range(earliest, ending.start() + 1) if _may_begin(text, at)]
        if (real := next((at for at in starts if exists(text[at:end])), None)) is not None:
            start = real
        elif not ending["known"]:
            continue
        elif latin := re.match(rf"[{CJK}]+(?=[A-Za-z./~])|\(", text[start : ending.start()]):
            # Nothing of that name exists, so Chinese before Latin letters is taken to be the sentence's.
            start += latin.end() * (not exists(latin[0]) and (not lead_in or text[start + latin.end()] != "/"))
        if start < ending.start() or real is not None:
            floor = end
            yield start, end, text[start:end]


def _may_begin(text: str, at: int) -> bool:
    """A name does not begin in mid-word, nor after a slash that is part of it."""
    return not text[at].isspace() and not (at and re.match(r"[A-Za-z0-9_./~-]", text[at - 1]))


def _folders(text: str, exists: Callable[[str], bool]) -> Iterator[Span]:
    for match in _FOLDER.finditer(text):
        yield *match.span(), match[0]
    for match in _WORD.finditer(text):
        start, end = match.span()
        if not match[0].isascii():
            if marker := re.search("目录|文件夹|[里下中]", match[0]):
                end = start + marker.start()
                if named := next((at for at in range(max(start, end - 20), end) if exists(text[at:end])), None):
                    yield named, end, text[named:end]
                elif start < end and exists(text[start:end]):
                    yield start, end, text[start:end]
            continue
        is_placed = _PLACE_BEFORE.search(text, max(0, start - 20), start) or _PLACE_AFTER.match(text, end)
        if is_placed or "/" in match[0] or match[0][:2].isupper() or match[0].endswith("file"):
            longer = [end + more.end() for more in re.finditer(r" [\w.-]+(?<!\.)", text[end : end + 40], re.ASCII)][:3]
            if last := next((stop for stop in (*reversed(longer), end) if exists(text[start:stop])), None):
                yield start, last, text[start:last]


def _dates(text: str, today: date) -> list[Span]:
    spans = [(*span.position, span.start, span.end) for span in find_dates(text, today)]
    for pattern in (_YEAR_MONTH, _BARE_MONTH, _BARE_YEAR):
        for match in pattern.finditer(text):
            worded = f"{match[1]}年{match[2]}月" if pattern is _YEAR_MONTH else f"in {match[0]}"
            if pattern is _YEAR_MONTH:
                spans = [
                    span for span in spans if not (span[0] < match.end() and match.start() < span[1] <= match.end())
                ]
            if all(match.end() <= start or end <= match.start() for start, end, _, _ in spans):
                spans += [(*match.span(), span.start, span.end) for span in find_dates(worded, today)]
    joined: list[tuple[int, int, date, date]] = []
    for start, end, first, after in sorted(spans):
        start += len(text[start:end]) - len(text[start:end].lstrip())
        if (
            re.match("since ", text[start:end], re.IGNORECASE)
            or text[:start].lower().endswith("since ")
            or text.startswith(("以来", "至今"), end)
        ):
            after = max(after, today + timedelta(1))
        if joined and _continues(text, joined[-1][0], joined[-1][1], start):
            if (
                not re.search(r"\d{4}|年", text[start:end])
                and first.year != joined[-1][2].year
                and re.search(r"\d{4}|年", text[joined[-1][0] : start])
            ):
                after = _in_year(after, joined[-1][2].year - first.year)
            elif not re.search(r"\d{4}|年", text[joined[-1][0] : start]) and re.search(r"\d{4}", text[start:end]):
                joined[-1] = (*joined[-1][:2], _in_year(joined[-1][2], first.year - joined[-1][2].year), after)
            if joined[-1][2] < after:
                start, _, first, _ = joined.pop()
        joined.append((start, end, first, after))
    return [
        (start, end, {"start": str(first), "end": str(after - timedelta(1))}) for start, end, first, after in joined
    ]


def _in_year(day: date, shift: int) -> date:
    return day.replace(year=day.year + shift, day=28 if (day.month, day.day) == (2, 29) else day.day)


def _continues(text: str, earlier: int, gap: int, start: int) -> bool:
    """Tell whether two dates are the ends of one range, and not two periods to compare."""
    before, between = text[:earlier].lower(), text[gap:start]
    if between.strip().lower() == "and":
        return before.endswith("between ") and not re.search("compar|differ", before)
    return _THROUGH.fullmatch(between) is not None and not (
        "compar" in before and "to" in between and not before.endswith("from ")
    )


def _numbers(text: str) -> Iterator[Span]:
    for match in _NUMBER.finditer(text):
        if match["word"]:
            yield *match.span(), _SPELLED.index(match[0].lower()) + 1
        elif match["han"]:
            if re.fullmatch("[一二两三四五六七八九]|[二三四五六七八九]?十[一二三四五六七八九]?", match[0]):
                yield *match.span(), number_named(match[0])
        else:
            digits = match[0].rstrip("万亿").replace(",", "")
            value = (float(digits) if "." in digits else int(digits)) * {"万": 10**4, "亿": 10**8}.get(
                match["scale"], 1
            )
            yield *match.span(), value
