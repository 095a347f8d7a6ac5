"""Words that show a user's level, style, preferences and satisfaction."""

import re

SAYS_LEVEL = {
    level: re.compile(pattern, re.IGNORECASE)
    for level, pattern in {
        "beginner": r"\b(?:i'?m|i am|user is)(?: \w+){0,3} (?:beginner|newbie|novice|junior|new to (?:prog|cod|\w+ing))"
        r"|\bjust start\w+ (?:learning|to learn|coding|programming)|\bnever (?:coded|programmed)|新手|初学"
        r"|刚(?:开始)?学|小白|零基础",
        "expert": r"\b(?:i'?m|i am|user is)(?: \w+){0,3} (?:senior|staff|principal|expert|architect)"
        r"|\b(?:[5-9]|[1-4]\d|five|six|seven|eight|nine|ten|fifteen|twenty)\+? years (?:of experience|(?:of "
        r"|in |as )\w+)"
        r"|\bbeen (?:\w+ ){1,3}for (?:[5-9]|[1-4]\d|ten|fifteen|twenty) years|资深|高级工程师|架构师|专家"
        r"|(?:[5-9五六七八九十]|\d\d)多?年.{0,8}经验",
    }.items()
}
SAYS_STYLE = {
    style: re.compile(pattern, re.IGNORECASE)
    for style, pattern in {
        "concise": r"\b(?:short|brief|concise|terse)\b.{0,15}\b(?:answers?|repl\w+|responses?)|\b(?:be"
        r"|keep \w+) (?:brief|short|concise)"
        r"|(?:回答|回复).{0,8}(?:简洁|简短|短)|(?:简洁|简短).{0,4}(?:回答|回复)|少废话|别啰嗦",
        "detailed": r"\b(?:detailed|thorough|in-depth|step.by.step)\b.{0,15}\b(?:answers?|repl\w+|explanations?)"
        r"|(?:回答|回复|解释).{0,8}详细|详细.{0,4}(?:回答|回复|解释)",
    }.items()
}
TECHNICAL = re.compile(
    r"`|\b[a-z]+_[a-z_]+\b|\b[a-z]+[A-Z]\w+|\b[A-Z]{3,}\b|\w\(\)|\s--?[a-z]|\b\w+\.(?:py|js|ts|go|rs|toml|ya?ml|json)\b|\bp9\d\b"
)
ASKS_BASICS = re.compile(
    r"\bwhat(?: is|'s| are) (?:an? )?\w+\?|\bwhat does \w+ mean|\bdon't understand|什么是|是什么意思|看不懂|不太懂",
    re.I,
)
COURTESY = re.compile(r"(?i)\bplease\b|\bthank|谢谢|请问|您")

PREFERENCE = re.compile(
    r"\b(?:prefers?|preferred|favou?rite|rather|(?:i|we|user)(?: \w+| don't)? "
    r"(?:likes?|loves?|enjoys?|hates?|dislikes?)|can't stand|a fan of)\b"
    r"|喜欢|偏好|偏爱|最爱|讨厌|爱[吃喝用看听]|更倾向|习惯用",
    re.IGNORECASE,
)

DISPLEASED = re.compile(
    r"(?i)\b(?:wrong|bad|incorrect|useless|worse|mistaken?|no|not|isn't|wasn't|didn't|too \w+)\b"
    r"|不[对好行是准]|错(?<!不错)|太[长短慢差]|没用|👎"
)
PLEASED = re.compile(r"(?i)\b(?:good|great|right|correct|thanks?|perfect|nice|helpful|yes)\b|[好对棒赞]|不错|谢|👍")
