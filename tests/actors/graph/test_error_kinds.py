import pytest

from mnemobus.actors.graph.error_kinds import key_of, kind_of


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Order 17 not found", "Order A-9981x not found"),
        ("No such file: '/tmp/my notes.txt'", "No such file: 'b.csv'"),
        ("cannot open /a/b/c.txt: busy", r"cannot open C:\data\d.xlsx: busy"),
        ("no flight on 2024-05-20", "no flight on June 3, 2025"),
        ("job 6f1c2a9e-1b2c-4d3e-8f90-a1b2c3d4e5f6 timed out after 2.5s", "job 42 timed out after 30s"),
        ("2024年5月20日没有订单A123的记录", "2025年12月1日没有订单77的记录"),
        ("找不到文件/数据/销售.csv", "找不到文件/home/a.csv"),
        ("unknown ids 1, 2 and 3", "unknown ids 7"),
        ("user a@b.cn is locked", "user bo_li_36 is locked"),
        ("paid $1,047.50, not 305", "paid 7, not -3"),
    ],
)
def test_errors_that_differ_only_in_values_are_one_kind(first, second):
    assert key_of(kind_of(first)) == key_of(kind_of(second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("HTTP 404 from the server", "HTTP 500 from the server"),
        ("Error code: 429", "Error code: 401"),
        ("exited with code 127", "exited with code 1"),
        ("KeyError: 'name'", "KeyError: 'age'"),
        ("ENOENT on /a/b", "EACCES on /a/b"),
        ("not enough seats on HAT139", "not enough balance on HAT139"),
        ("文件a.csv不存在", "文件a.csv没有权限"),
        ("urllib.error.URLError: 1", "urllib.error.HTTPError: 1"),
    ],
)
def test_different_causes_stay_apart(first, second):
    assert key_of(kind_of(first)) != key_of(kind_of(second))


def test_an_id_without_digits_is_known_from_the_arguments():
    assert (
        kind_of("file ZFAYNK of 北京 is gone", {"ids": ["ZFAYNK", "北京"], "of": "file"}) == "file <id> of <id> is gone"
    )


def test_a_traceback_is_known_by_its_last_line():
    assert (
        kind_of('Traceback (most recent call last):\n  File "a.py", line 3\nValueError: 订单 17 无效')
        == "ValueError: 订单 <n> 无效"
    )
