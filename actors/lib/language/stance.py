"""Tells a request from talk that only mentions what a skill does."""

import re
from collections.abc import Iterable
from typing import Literal

Stance = Literal["request", "forbids", "names a skill", "asks how", "narrates", "supposes"]

_OPENER = r"^\W*(?:(?:please|pls|just|but|and|so|ok|okay|oh|hey|also|then|now|actually|btw|well)\b\W*)*"
_FORBIDS = re.compile(
    _OPENER + r"(?:(?:do not|don't|dont|never|no need|not|without|stop|skip|hold off|avoid|let's not"
    r"|cancel)\b(?! (?:forget|you remember))"
    r"|no \w+(?: \w+)?(?: (?:needed|necessary|please|required|yet|this time))?\W*$|leave .* alone"
    r"|(?:there's|there is) no need|(?:can|could|would) you (?:please )?not\b|i'd (?:rather"
    r"|prefer) (?:you )?(?:not|didn't)"
    r"|(?:i|we) (?:do not|don't|dont|no longer) (?:want|need)\b|you (?:should ?n[o']t|must ?n[o']t"
    r"|need ?n[o']t|don't (?:need|have) to))"
    r"|(?<![分类特区级性告识个差辨])别(?![忘的人名处])|不要(?!忘)|(?<!用)不用|不必|无需|不需要|用不着|甭|请勿|切勿|禁止|不许|不准|不想|先不|先缓|缓一?缓|暂不|暂时不|没必要|作罢|免了|就算了"
    r"|^算了|^[但也就]?是?不(?:搜|发|提交|生成|写|分析|做|出)",
    re.IGNORECASE,
)
_ASKS_HOW = re.compile(
    _OPENER + r"(?:how (?:do|does|can|could|would|should) (?:i|you|one|we|the \w+ (?:skill|tool)|it)\b|how to\b"
    r"|how does .*\bwork"
    r"|what does .* stand for|why\b|what(?:'s| is) the (?:difference|best way|point|purpose)"
    r"|what does .*\b(?:do|mean)\W*$|should (?:i|we)\b"
    r"|(?:can|could) (?:i|the|it|this)\b(?! (?:get|have|see))|is it (?:possible|safe|ok)|is there a way"
    r"|are you able|(?:does|did|will|has|is) (?:the|it|this|that|your)\b(?!.*\b(?:anywhere|appear))"
    r"|does \w+ \w+ (?:understand|handle|work)|(?:did|have) you\b(?! got)|walk me through|where (?:would|can"
    r"|do) (?:i|one|you|a \w+) learn|do you (?:support|know how)|(?:explain|tell me) (?:how|what))"
    r"|^\W*(?:what|which|how|does|do|is|can)\b.*\b(?:supports?|supported|skills?|features?|capable)\b"
    r"|(?:怎么|怎样|如何|咋)(?!样)(?:才能|去)?(?:用|配|设|生成|发|提交|写|做|导|弄|搞|工作|实现|分析|搜|查|读|存|记|保存)|为什么|为啥|有什么区别|有啥区别|区别是|不一样|默认是|前景|[干做](?:什么|啥|嘛)[的用]"
    r"|是什么意思|什么原理|支持.*[吗么]|支不支持|支持[哪什]|区分.*吗|(?:功能|技能|工具).*[吗么什哪怎多]|最[大多]能|要不要|该不该|[了过][吗没]有?\W*$",
    re.IGNORECASE,
)
_WANTS = (
    r"(?:'d (?:like|love|appreciate|be grateful)| would (?:like|love|appreciate)| (?:also |just "
    r"|really )?(?:need|want|wanna"
    r"|require|have to|must|should|could use))\b"
)
_NARRATES = re.compile(
    _OPENER + rf"(?:(?:yesterday|earlier|today|tomorrow|last \w+|next \w+|this morning),? )?(?:(?:i|we)\b(?!{_WANTS})"
    r"|(?:he|she|they|someone|somebody|nobody|everyone)\b"
    r"|(?:my|our|the|that|this|those|these|your) (?!(?:\w+ ){1,2}(?:wants?"
    r"|needs?)\b)(?:[\w./@'-]+ ){0,3}?(?:is|are|was|were|has|have|had|looks?"
    r"|looked|seems?|used to|keeps?|got|will|sent|wrote|made|said|went|\w{3,}ed)\b"
    r"|(?-i:(?!Just|Please|Wh|How)[A-Z][a-z]+) (?:already|just|has|had|will|is|was|always|usually|sent|wrote|made"
    r"|said|(?!un)\w{3,}ed (?:X|the|a|an|it|me|us|his|her|their|my|that))\b"
    r"|(?!wh|how)(?:\w+ )?\w+s (?:are|were)\b|\w+ing\b.*\b(?:is|takes)\b|(?:sent|wrote|made|ran|found|got) "
    r"|just (?!need)\w+ed\b|thanks? (?:you )?for\b)"
    r"|^(?!.*(?:帮我|帮忙|请|给我|麻烦|[吗么？?]\W*$|什么|哪|多少|啥))"
    r"(?:.{0,12}?(?:已经|早就|终于|那会儿|早知道|本来|以前|昨天我|打算|计划着|觉得|感觉|认为|正在|经常|总是|天天|从来|听说)"
    r"|.{0,4}?(?:我们?|他们?|她们?|[小老][^\W\d]|同事|老板|经理|领导).{0,6}?(?:刚|(?<![开次例周晨早的])会(?!议)|准备|自己)"
    r"|.{0,4}?(?:我们?|他们?|她们?|[小老][^\W\d]|同事|老板|经理|领导)(?![要想需]).*[了过](?![的一])"
    r"|.*(?:真|挺|太|很|特别|有点|越来越)(?:不错|好|乱|烦|慢|棒|难|差|大|长|累|麻烦).{0,3}$)",
    re.IGNORECASE,
)
_SUPPOSES = re.compile(
    _OPENER
    + r"(?:if (?!possible|you (?:can|could|don't mind|have a))|what if|had (?:i|we|you)\b|hypothetically|someday"
    r"|one day|suppose|supposing|imagine|what (?:would"
    r"|will) happen|what happens|would it\b|maybe (?:someday|later|one day)|it would be)"
    r"|^\W*(?:如果(?!可以|方便)|要是|假如|打个比方|假设|万一|倘若|以后(?!要?(?:别忘|记得|记住))|哪天)",
    re.IGNORECASE,
)
_TAKEN_BACK = re.compile(
    r"(?:[,，.。…—-]|\bbut) ?(?:but )?(?:never ?mind|forget it|scratch that|还是算了|算了|不用了)[吧\W]*$",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"^\W*(?:what|how|which|when|why|does|is|explain|describe|tell me about)\b|什么|干嘛|怎么|如何|啥|介绍|解释",
    re.IGNORECASE,
)


def is_taken_back(request: str) -> bool:
    return _TAKEN_BACK.search(request[-40:]) is not None


def stance_of(clause: str, skill_names: Iterable[str] = ()) -> Stance:
    clause = clause.replace("’", "'")
    if _FORBIDS.search(clause):
        return "forbids"
    if _QUESTION.search(clause) and any(_is_named(name, clause) for name in skill_names):
        return "names a skill"
    for stance, pattern in (("supposes", _SUPPOSES), ("asks how", _ASKS_HOW), ("narrates", _NARRATES)):
        if pattern.search(clause):
            return stance  # type: ignore[return-value]
    return "request"


def _is_named(name: str, clause: str) -> bool:
    """A name that is an ordinary word, such as "weather", counts only where it is spoken of as a skill."""
    if name.lower() not in clause.lower():
        return False
    quoted = re.escape(name)
    if re.search(r"[-_]|[a-z][A-Z]", name):
        return (
            re.search(rf"(?<!using )(?<!with )(?<!用)(?<![A-Za-z0-9_-]){quoted}(?![A-Za-z0-9_-])", clause) is not None
        )
    spoken_of = rf"{quoted} ?(?:skill|tool|技能|工具|是[干做]|有什么用|怎么用)|does {quoted} (?:do|work)\b"
    return re.search(spoken_of, clause, re.IGNORECASE) is not None
