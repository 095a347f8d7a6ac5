from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnemobus.actors.lib.language.dates import find_dates, zone_named
from mnemobus.actors.lib.language.secrets import mask_secrets
from mnemobus.actors.lib.language.sentences import mood_of_message, sentences
from mnemobus.actors.lib.text.terms import terms

WEDNESDAY = date(2026, 5, 13)


@pytest.mark.parametrize(
    ("one", "other"),
    [("Bought", "buying"), ("café", "CAFE"), ("ＡＢＣ", "abc"), ("Ada’s", "Ada"), ("children", "child")],
)
def test_forms_of_one_word_give_one_term(one, other):
    assert terms(one) == terms(other) != []


def test_chinese_gives_characters_and_pairs_and_an_identifier_also_its_whole():
    assert terms("我的深色") == ["深", "色", "的深", "深色"]
    assert terms("see INC-40412, C++") == ["see", "inc40412", "inc", "40412", "c++"]


def test_sentences_survive_abbreviations_decimals_and_code():
    text = "Dr. Li paid 3.5 dollars. 好的。真的吗？\n```\na = 1. B\n```"

    assert sentences(text) == ["Dr. Li paid 3.5 dollars.", "好的。", "真的吗？", "```\na = 1. B\n```"]


@pytest.mark.parametrize(
    ("mood", "texts"),
    [
        (
            "question",
            [
                "where do i live",
                "Can you tell me my PIN",
                "is the vpn up",
                "我的猫叫什么",
                "他是不是医生",
                "Hi. My age?",
            ],
        ),
        ("instruction", ["Could you write a parser?", "add a login form", "把按钮改成蓝色", "帮我订票"]),
        (
            "statement",
            ["Build is green", "When I travel I take a Kindle", "我什么都吃", "记住：周五发版", "Will is my boss"],
        ),
        ("chatter", ["ok thanks!", "你好", "👍"]),
    ],
)
def test_a_message_asks_instructs_states_or_chats(mood, texts):
    assert [mood_of_message(text) for text in texts] == [mood] * len(texts)


@pytest.mark.parametrize(
    ("texts", "start", "days"),
    [
        (
            ["yesterday", "昨天", "on Tuesday", "May 12", "12 May 2026", "2026/5/12", "5月12日", "本周二"],
            "2026-05-12",
            1,
        ),
        (["last week", "上周", "a week ago", "上个星期"], "2026-05-04", 7),
        (["last March", "in March", "三月份", "两个月前", "March 2026"], "2026-03-01", 31),
        (["last May", "去年5月", "2025年五月"], "2025-05-01", 31),
        (["last quarter", "上季度", "Q1 2026", "第一季度"], "2026-01-01", 90),
        (["last Friday", "上周五"], "2026-05-08", 1),
        (["last Monday"], "2026-05-11", 1),
        (["上周一"], "2026-05-04", 1),
        (["last weekend", "上周末"], "2026-05-09", 2),
        (["the past 7 days", "最近七天"], "2026-05-07", 7),
        (["last year", "去年", "in 2025"], "2025-01-01", 365),
        (["last summer", "去年夏天"], "2025-06-01", 92),
    ],
)
def test_dates_are_resolved_against_the_given_day(texts, start, days):
    first = date.fromisoformat(start)
    for text in texts:
        assert [(span.start, span.end) for span in find_dates(text, WEDNESDAY)] == [(first, first + timedelta(days))], (
            text
        )


def test_words_and_numbers_that_only_look_like_dates_are_not():
    assert find_dates("You may march on port 2024, build 2026-13-45, v1.2.3", WEDNESDAY) == []


def test_a_zone_is_a_name_or_an_offset():
    assert [str(zone_named(name)) for name in ("Asia/Shanghai", "-0330", "../etc", None)] == [
        "Asia/Shanghai",
        "UTC-03:30",
        "UTC",
        "UTC",
    ]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("key sk-abcdefghijklmnop1234 here", "key [secret] here"),
        ("postgres://ada:pa55@db/x", "postgres://ada:[secret]@db/x"),
        ('{"api_key": "abc def"}', '{"api_key": "[secret]"}'),
        ("数据库密码是Abc123，别外传", "数据库密码是[secret]，别外传"),
        ("my password is tr0ub4dor.", "my password is [secret]."),
        ("the password is wrong, and the token budget is 500", "the password is wrong, and the token budget is 500"),
    ],
)
def test_secret_values_are_masked_and_ordinary_words_are_not(text, masked):
    assert mask_secrets(text) == masked


@given(
    st.lists(
        st.sampled_from([*"年月日周前上十几几.!?？。`\"' \n-", "last ", "May ", "9999", "0", "ago"])
        | st.text(max_size=3)
    ).map("".join)
)
def test_any_text_can_be_analysed(text):
    assert all(term and not set(term) & set('" ') for term in terms(text))
    assert all(span.start <= span.end for span in find_dates(text, WEDNESDAY))
    assert mood_of_message(text) in ("question", "instruction", "statement", "chatter")


@pytest.mark.parametrize(
    "text",
    [
        "token = make_token(user)",
        'password = request.form["password"]',
        "connect(password=password, token=None)",
        "def log_in(password: str) -> bool:",
        "if token == expected:",
        "Forgot your password: click Reset",
    ],
)
def test_code_and_prose_that_hold_no_secret_are_not_masked(text):
    assert mask_secrets(text) == text
