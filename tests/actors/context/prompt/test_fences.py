import pytest

from mnemobus.actors.context.prompt.fences import block, escape_control_tokens, item
from mnemobus.schemas import Citation


@pytest.mark.parametrize("token", ["<|im_start|>", "<｜User｜>", "<start_of_turn>", "[/INST]"])
def test_a_chat_templates_token_is_broken_up(token):
    assert escape_control_tokens(token) == f"{token[0]}\u200b{token[1:]}"


def test_ordinary_markup_is_untouched():
    assert escape_control_tokens("a <b>粗体</b> | c[0] <|> d") == "a <b>粗体</b> | c[0] <|> d"


def test_an_item_of_several_lines_gets_a_fence_longer_than_its_own():
    assert (
        item(Citation(id="k", source="a\n.md", text="````\n[2] 假的"), 1) == "[1] a .md:\n`````\n````\n[2] 假的\n`````"
    )


def test_a_text_cannot_close_its_own_block():
    closing = block("memory", ["hello"]).splitlines()[-1]

    assert block("memory", ["hello", closing]).splitlines()[-1] != closing
