"""Masks secret values, and leaves the words around them alone."""

import json
import re
from collections.abc import Iterable

MASK = "[secret]"

_NAME = r"(?:password|passwd|passphrase|secret|token|api[_ -]?key|access[_ -]?key|private[_ -]?key)"
_VALUE = r"""(?P<value>"[^"\n]{1,500}"|'[^'\n]{1,500}'|[!#-&(-+\--:<-~]{3,}(?<![.!?)]))"""
_CODE = (
    r"[A-Za-z_][\w.]*[(\[]|(?:self|this|os|args|config|settings|request|process)\.[A-Za-z_]|\$\{"
    rf"|(?:None|True|False|null|nil|true|false|await|new|str|string|String|int|bytes)\b|(?i:[a-z_]*{_NAME})(?=[,);]|\s*$)"
)
"""An expression, a type or a variable stands where a value would."""
_PATTERNS = tuple(
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(?P<value>-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z))",
        r"(?<![A-Za-z0-9])(?P<value>sk-[\w-]{16,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
        r"|glpat-[\w-]{16,}|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|hf_[A-Za-z0-9]{30,}"
        r"|eyJ(?:(?![-_]eyJ)[\w-]){8,}+\.[\w-]{8,}\.[\w-]{8,})",
        r"(?i:\bbearer) (?P<value>(?=[\w.~+/=-]{0,40}\d)[\w.~+/=-]{8,})",
        r"://[^\s:/@]{0,200}:(?P<value>[^\s@/]{1,200})@",
        rf"(?i:{_NAME})[\"']?[ \t]*(?:=(?!=)|:(?! [a-z]+ [A-Za-z]))[ \t]*+(?!{_CODE}){_VALUE}",
        # In prose, only what looks like a secret: "the password is wrong" stays.
        rf"(?i:{_NAME} (?:is|was)(?: now)?) (?=[\"']|\S{{0,40}}[\d_@#$%^&*-]){_VALUE}",
        rf"(?:密码|口令|密钥|令牌)[ \t]*(?:是|为|改成了?|改为|[=:：])[ \t:：]*{_VALUE}",
    )
)


def mask_secrets(text: str, own_patterns: Iterable[str] = ()) -> str:
    """Of one of the user's own patterns, the last group is masked, or with none the whole match."""
    for pattern in (*_PATTERNS, *map(re.compile, own_patterns)):
        text = pattern.sub(_masked, text)
    return text


def _masked(match: re.Match[str]) -> str:
    group = "value" if "value" in match.re.groupindex else match.lastindex or 0
    if not match[group]:
        return match[0]
    start, end = match.span(group)
    quote = match[group][0] if match[group][0] in "\"'" else ""
    return f"{match.string[match.start() : start]}{quote}{MASK}{quote}{match.string[end : match.end()]}"


def mask_json(text: str, own_patterns: Iterable[str] = ()) -> str:
    """Mask inside JSON's strings, so that what parsed still does."""

    def masked(value: object, key: str = "") -> object:
        if isinstance(value, dict):
            return {name: masked(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [masked(item, key) for item in value]
        if not isinstance(value, str):
            return value
        return MASK if value and re.search(rf"(?i){_NAME}$", key) else mask_secrets(value, own_patterns)

    try:
        parsed = json.loads(text)
        return text if (safe := masked(parsed)) == parsed else json.dumps(safe, ensure_ascii=False)
    except (ValueError, RecursionError):
        return mask_secrets(text, own_patterns)
