"""The words of a question about a table, and of the columns and rows that it means."""

import re
from typing import Literal

MEASURES = ("sales", "amount", "total", "paid", "expense", "profit", "cost", "salary", "quantity", "value", "visit")
PARTICULAR = {"profit", "cost", "refund", "discount", "tax"}
"""Asked for and absent, these are not answered with some other figure."""
LABELS = ("region", "product", "category", "store", "channel", "department", "customer", "city", "rep", "brand")
NOT_ADDED = re.compile(
    r"price|temp|score|rat(?:e|io|ing)|percent|pct|avg|average|mean|\bage\b|speed|wind|humid|latency|%|价$|温|率|分数|成绩|平均|年龄|湿度",
    re.IGNORECASE,
)
IDENTIFIER = re.compile(
    r"\b(?:id|no|nr|number|code|zip|phone|index|sku|year|month|day|week)\b\W*$|^#$|[号码]$|id$|^[年月]份?$",
    re.IGNORECASE,
)
SUM = re.compile(r"\b(?:total|sum)\b|总和|合计")
MEAN = re.compile(r"\b(?:average|mean|avg)\b|平均|均值")
COUNT = re.compile(
    r"\b(?:how many|number of|count(?: of| the)?) (?:rows|records|orders|entries|days|tickets)\b"
    r"|多少[条笔单天行]|[条笔单行]数"
)
LOWEST = re.compile(r"\b(?:bottom|worst|lowest|least|smallest|fewest)\b|最[低少差小]|倒数|后\s*[\d三五十]")
GRAINS: dict[Literal["day", "week", "month", "quarter", "year"], str] = {
    "day": r"daily|(?:by|per|each) day|[按每逐][天日]",
    "week": r"weekly|(?:by|per|each|over) week|[按每逐]周",
    "month": r"monthly|(?:by|per|each|over) month|[按每逐各]个?月|月度",
    "quarter": r"quarterly|(?:by|per|each|over) quarter|[按每各]个?季",
    "year": r"yearly|annual|(?:by|per|each) year|[按每逐历各]年",
}

EXCEPT = re.compile(
    r"(?:\b(?:except|excluding|exclude|without|not|other than)(?: for| the| in)?|除了?|排除|不含|不包括|去掉)\s*$",
    re.IGNORECASE,
)
KIND_OF_PLACE = re.compile(r"(?<=..)(?:分店|门店|地区|区域|[店区市省部])$| (?:store|region|branch|team)$")
LABEL_AND_COLUMN = re.compile(r"\b(?:in|for|at) the ([A-Z][\w-]+) (\w+)")
BOUNDS = {
    ">=": r"at least|>=|不[少低小]于|大于等于",
    "<=": r"at most|<=|不[超大高][过于]|小于等于",
    ">": r"over|above|more than|greater than|>|大于|超过|高于",
    "<": r"under|below|less than|<|小于|低于|少于",
}
BOUND = re.compile(
    r"(\w*)\s*(?:is "
    rf"|of )?(?<![a-z不])({'|'.join(BOUNDS.values())})\s*[¥$€£]?(\d[\d,]*(?:\.\d+)?)(万?)(?!\s*(?:day|week"
    r"|month|year))"
)
VOID = r"(?i)^(?:cancell?ed|void(?:ed)?|refunded|returned|已?取消|已?退[款货]|已?作废)$"
CURRENCY = re.compile(r"currency|ccy|币种|货币", re.IGNORECASE)

BLANKS = r"(?i)^(?:n/?a|nan|null|none|nil|[-–—/.?]+|无|暂无|空)$"
MAY_BE_TOTAL = r"(?i)total|sum|gesamt|average|all|[计总均]"
TOTAL_ROW = (
    r"(?i)^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|average|all)\s*[:：]?$|^total (?:for|of)\b|\s(?:sub)?total$"
    r"|[合总小共累]\s*计[:：]?$|^(?:汇总|总和|平均值?)$"
)
