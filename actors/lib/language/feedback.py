"""Words that show whether a user was satisfied."""

import re

DISPLEASED = re.compile(
    r"(?i)\b(?:wrong|bad|incorrect|useless|worse|mistaken?|no|not|isn't|wasn't|didn't|too \w+)\b"
    r"|不[对好行是准]|错(?<!不错)|太[长短慢差]|没用|👎"
)
PLEASED = re.compile(r"(?i)\b(?:good|great|right|correct|thanks?|perfect|nice|helpful|yes)\b|[好对棒赞]|不错|谢|👍")
