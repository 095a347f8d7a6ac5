import pytest

from mnemobus.actors.lib.language.secrets import mask_secrets


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("key sk-abcdefghijklmnop1234 here", "key [secret] here"),
        ("postgres://ada:pa55@db/x", "postgres://ada:[secret]@db/x"),
        ('{"api_key": "abc def"}', '{"api_key": "[secret]"}'),
        ("数据库密码是Abc123，别外传", "数据库密码是[secret]，别外传"),
        ("my password is tr0ub4dor.", "my password is [secret]."),
    ],
)
def test_a_secrets_value_is_masked(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "token = make_token(user)",
        'password = request.form["password"]',
        "connect(password=password, token=None)",
        "def log_in(password: str) -> bool:",
        "if token == expected:",
        "the password is wrong, and the token budget is 500",
        "Forgot your password: click Reset",
    ],
)
def test_text_that_holds_no_secret_is_not_masked(text):
    assert mask_secrets(text) == text
