"""Masks secret values, and leaves the words around them alone."""

import re

MASK = "[secret]"

_NAME = r"(?:password|passwd|passphrase|secret|token|api[_ -]?key|access[_ -]?key|private[_ -]?key)"
_VALUE = r"""(?P<value>"[^"\n]{1,500}"|'[^'\n]{1,500}'|[!#-&(-+\--:<-~]{3,}(?<![.!?)]))"""
_PATTERNS = tuple(
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(?P<value>-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z))",
        r"(?<![A-Za-z0-9])(?P<value>sk-[\w-]{16,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
        r"|glpat-[\w-]{16,}|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|hf_[A-Za-z0-9]{30,}"
        r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
        r"(?i:\bbearer) (?P<value>(?=[\w.~+/=-]{0,40}\d)[\w.~+/=-]{8,})",
        r"://[^\s:/@]{0,200}:(?P<value>[^\s@/]{1,200})@",
        rf"(?i:{_NAME})[\"']?[ \t]*[=:][ \t]*{_VALUE}",
        # In prose, only what looks like a secret: "the password is wrong" stays.
        rf"(?i:{_NAME} (?:is|was)(?: now)?) (?=[\"']|\S{{0,40}}[\d_@#$%^&*-]){_VALUE}",
        rf"(?:密码|口令|密钥|令牌)[ \t]*(?:是|为|改成了?|改为|[=:：])[ \t:：]*{_VALUE}",
    )
)


def mask_secrets(text: str) -> str:
    for pattern in _PATTERNS:
        text = pattern.sub(_masked, text)
    return text


def _masked(match: re.Match[str]) -> str:
    start, end = match.span("value")
    quote = match["value"][0] if match["value"][0] in "\"'" else ""
    return f"{match.string[match.start() : start]}{quote}{MASK}{quote}{match.string[end : match.end()]}"
