"""Turns a file's bytes into text, in the encodings that people save in."""

import codecs
import re
from contextlib import suppress

_LIKELY = ["gb18030", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "big5", "cp932"]
_SAMPLE_BYTES = 65_536


def encoding_of(data: bytes) -> str | None:
    """Return the encoding, or None if the bytes are not text. They may stop in mid-character."""
    head = data[:_SAMPLE_BYTES]
    # Fixed-width exports leave a stray NUL. UTF-16 and binary files have many, or other control bytes too.
    if b"\0" not in head or (head.count(0) * 100 < len(head) and not re.search(rb"[\x01-\x08]", head)):
        with suppress(UnicodeDecodeError):
            codecs.getincrementaldecoder("utf-8")().decode(data)
            return "utf-8-sig"
    from charset_normalizer import from_bytes

    sample = data
    if len(data) > _SAMPLE_BYTES and b"\0" not in data[:_SAMPLE_BYTES]:
        sample = b"\n".join([line for line in data.split(b"\n", 200_000)[:-1] if not line.isascii()][:1000]) or data
    found = {match.encoding: match for match in from_bytes(sample, cp_isolation=_LIKELY, threshold=0.6)}
    # Short GBK is valid Big5 and Windows-1252 too. Accented Latin is seldom valid GBK of everyday characters.
    if "gb18030" in found and _is_everyday_chinese(str(found["gb18030"])):
        return "gb18030"
    return next((name for name, match in found.items() if "\0" not in str(match)), None)


def decode_text(data: bytes) -> str | None:
    encoding = encoding_of(data)
    return None if encoding is None else data.decode(encoding, errors="replace")


def _is_everyday_chinese(text: str) -> bool:
    wide = "".join(character for character in text[:_SAMPLE_BYTES] if not character.isascii())
    return "\0" not in text and len(wide.encode("gb2312", errors="ignore")) > 1.8 * len(wide)
