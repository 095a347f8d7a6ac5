import json

import pytest

from mnemobus.actors.context.prompt.token_counter import ceiling, counter_for
from tests.support.installation import ROOT

SAMPLES = {
    "English": (ROOT / "docs" / "memory.md").read_text(),
    "Chinese": "\n".join(
        json.loads(line)["text"]
        for line in (ROOT / "benchmarks/cases/skills-tuning.jsonl").read_text().splitlines()
        if not line.isascii()
    ),
    "code": (ROOT / "bus" / "dispatch.py").read_text(),
    "JSON": json.dumps(
        [{"id": f"{n * 7919:08x}", "total": n * 1.37, "tags": ["a", None]} for n in range(200)], indent=2
    ),
}


@pytest.mark.parametrize(
    "tokenizer", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "Xenova/all-MiniLM-L6-v2"]
)
def test_the_estimate_does_not_fall_short_of_real_tokenizers(tokenizer):
    count = counter_for(tokenizer)
    pieces = [
        (name, text[at : at + 600])
        for name, text in SAMPLES.items()
        for at in range(0, min(len(text), 6000) - 600, 600)
    ]

    assert [(name, ceiling(piece), count(piece)) for name, piece in pieces if ceiling(piece) < count(piece)] == []
