import pytest

from mnemobus.actors.context.prompt.assembly import Limits, Retrieved, assemble
from mnemobus.actors.context.prompt.budget import presets_with
from mnemobus.actors.thinking.model_reply import thought_from
from mnemobus.bus import ModelError
from mnemobus.schemas import Citation
from mnemobus.schemas.model import Completion, PromptMessage, ToolCall
from mnemobus.schemas.thinking import Situation


@pytest.fixture(scope="module")
def read():
    passages = [Citation(id=name, source="s", text=name) for name in ("first", "second")]
    asked = PromptMessage(role="user", content="?")
    retrieved = Retrieved("default", 1.0, presets_with({})["default"], "t@1", "A test.", asked, "?", passages=passages)
    prompt = assemble(retrieved, (), Limits(8000, 9999, len, ()))
    return lambda content, **fields: thought_from(Completion(content=content, **fields), prompt, Situation(content="?"))


@pytest.mark.parametrize(
    ("content", "numbers"),
    [("Two weeks [2], not [7].", [2]), ("需要两周[1][2]。", [1, 2]), ("Use arr[1] or\n```\nx [2]\n```", [])],
)
def test_only_a_shown_records_number_in_prose_is_a_citation(read, content, numbers):
    assert [cited.number for cited in read(content).citations] == numbers


def test_a_call_cut_off_before_its_arguments_cannot_run_as_if_it_had_none(read):
    assert read("", calls=(ToolCall(id="c", tool="t", arguments=""),), cut_short=True).calls[0].arguments == "{"


def test_a_refusal_is_an_abstention(read):
    assert read("", refused=True).status == "abstained"


@pytest.mark.parametrize(("cut_short", "cause"), [(False, "was empty"), (True, "max_output_tokens")])
def test_a_reply_without_words_fails_with_its_cause(read, cut_short, cause):
    with pytest.raises(ModelError, match=cause):
        read(" ", cut_short=cut_short)
