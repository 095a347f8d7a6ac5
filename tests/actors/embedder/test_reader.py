import pytest

from mnemobus.actors.embedder.manifest import ADAPTERS
from mnemobus.actors.embedder.token_pairs import lay_out, token_spans
from mnemobus.actors.lib.text.ngram_model import CLASSIFIERS
from mnemobus.schemas import Settings
from tests.support.system import SharedEmbedder

PAIRS = [
    ("Where do I live?", "I live in Porto."),
    ("谁负责前端？", "李娜负责前端，张伟负责后端。"),
    ("How much is invoice 1043?", "The cat sat on the mat, and then it went home to sleep for a while."),
]
FROM_TRANSFORMERS = [-0.362, 6.544, -8.239]
"""What transformers 5.27 gives for the published model, in fp32."""


@pytest.fixture(scope="module")
def encoder():
    return SharedEmbedder.load(Settings().embedding)


@pytest.fixture(scope="module")
def reader(encoder):
    return SharedEmbedder.load_reader(Settings().embedding, encoder)


def test_the_converted_model_agrees_with_transformers(reader):
    assert [own.logits[0] for own in reader.read("relevance", PAIRS)] == pytest.approx(FROM_TRANSFORMERS, abs=0.3)


def test_a_reading_does_not_depend_on_its_batch(reader):
    together, alone = reader.read("answers", PAIRS)[0], reader.read("answers", PAIRS[:1])[0]

    assert together.logits == pytest.approx(alone.logits, abs=0.05)


@pytest.mark.parametrize("text", ["", " ", "\0", "🎉" * 5000, "字" * 5000], ids=len)
def test_any_text_can_be_read(reader, text):
    assert len(reader.read("updates", [(text, text)])[0].logits) == 3


def test_a_token_is_found_in_the_text_as_it_was_written(encoder):
    text = "ｒｅｄｉｓ  在 6380，好"
    [pair] = lay_out(encoder.tokenizer, [(text, "")])
    spans = token_spans(encoder.tokenizer, text, pair.ids[1:-1])

    assert "".join(text[start:end] for start, end in spans) == "ｒｅｄｉｓ在6380，好"


def test_the_shipped_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in (*ADAPTERS.iterdir(), *CLASSIFIERS.iterdir())) < 5_000_000
