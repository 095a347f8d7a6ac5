import pytest

from mnemobus.actors.agent.compression import compress_context, tokens_in
from mnemobus.schemas import CompressContext, ContextFile
from tests.actors.agent.contexts import context_of

TALK = [f"Some talk about the weather, part {n}." for n in range(40)]


@pytest.mark.parametrize("decision", ["We decided to launch on 14 March.", "我们决定3月14日上线。"])
def test_an_old_decision_moves_into_the_summary(decision):
    smaller, report = compress_context(context_of(decision, *TALK), CompressContext(context_id="c"))

    assert (len(smaller.history), report.messages, smaller.summary[0].text) == (10, 31, decision)


def test_a_target_overrides_the_numbers_to_keep():
    smaller, _ = compress_context(
        context_of(*TALK), CompressContext(context_id="c", keep_messages=40, target_tokens=90)
    )

    assert tokens_in(smaller) <= 90 and smaller.history[-1].content == TALK[-1]


def test_a_file_that_goes_is_still_named():
    context = context_of(files=(ContextFile(id="f", path="tax.py", content="x = 1\n" * 200),))
    smaller, _ = compress_context(context, CompressContext(context_id="c", keep_files=0))

    assert (smaller.files, [line.text for line in smaller.summary]) == ((), ["tax.py"])


def test_a_small_context_is_left_as_it_is():
    smaller, report = compress_context(context := context_of(*TALK[:3]), CompressContext(context_id="c"))

    assert (smaller.history, smaller.summary, report.ratio) == (context.history, (), 1)
