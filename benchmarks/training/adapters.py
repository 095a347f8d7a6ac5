"""Trains adapters, and writes them where the embedder loads them.

uv run --group training -m benchmarks.training.adapters [NAME ...]
"""

import random
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import torch
from huggingface_hub import snapshot_download
from tokenizers import CompiledTokenizer, Tokenizer
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.rnn import pad_sequence

from benchmarks.training import examples, mixed_examples, plain_examples
from benchmarks.training.network import PADDING, AdaptedReader
from mnemobus.actors.embedder.adapter_files import load_adapter, save_adapter
from mnemobus.actors.embedder.manifest import ADAPTERS, READER_REVISION
from mnemobus.actors.embedder.token_pairs import lay_out, token_spans
from mnemobus.schemas.reader import MessageKind, PromptKind, Relation
from mnemobus.schemas.settings import DEFAULT_READER

SEED = 17
BATCH = 32
RECIPES = {
    "answers": (examples.answers, 0, 12, 2, 6e-4),
    "answers-in-context": (examples.answers_in_context, 0, 12, 1, 5e-4),
    "answers-plain": (plain_examples.answers, 0, 12, 1, 3e-4),
    "answers-mixed": (mixed_examples.answers, 0, 12, 1, 5e-4),
    "answers-last": (mixed_examples.answers_last, 0, 12, 2, 3e-4),
    "updates": (examples.updates, len(get_args(Relation)), 8, 2, 1.2e-3),
    "updates-plain": (plain_examples.updates, len(get_args(Relation)), 8, 1, 8e-4),
    "updates-mixed": (mixed_examples.updates, len(get_args(Relation)), 8, 2, 1.2e-3),
    "messages": (examples.messages, len(get_args(MessageKind)), 8, 4, 1.5e-3),
    "messages-plain": (plain_examples.messages, len(get_args(MessageKind)), 8, 1, 4e-4),
    "messages-mixed": (mixed_examples.messages, len(get_args(MessageKind)), 8, 4, 1e-3),
    "prompts": (examples.prompts, len(get_args(PromptKind)), 8, 4, 1.5e-3),
    "bears": (examples.bears, 0, 8, 2, 6e-4),
}
"""For each: its examples, classes, rank, epochs and learning rate. A name with a hyphen trains an adapter further."""
STATEMENTS = get_args(MessageKind).index("question")
UNTAGGED = -100

Batch = tuple[Tensor, Tensor, Tensor]
"""Token ids, each row's label, and each token's tag: 0 outside a span, 1 at its start and 2 inside."""


def batches(tokenizer: CompiledTokenizer, given: Sequence[examples.Example], rng: random.Random) -> list[Batch]:
    rows = []
    for example in given:
        sides = [examples.unmarked(example.first), examples.unmarked(example.second)]
        [pair] = lay_out(tokenizer, [(sides[0][0], sides[1][0])])
        tags = [UNTAGGED] * len(pair.ids)
        # With no marks, nothing is known of its spans.
        for (text, marks), places in zip(sides, pair.places, strict=True) if sides[0][1] else ():
            opened = set()
            found = token_spans(tokenizer, text, pair.ids[places.start : places.stop])
            for place, (start, end) in zip(places, found, strict=True):
                mark = next((mark for mark in marks if start < mark[1] and mark[0] < end), None)
                tags[place] = UNTAGGED if start == end else 0 if mark is None else 1 + (mark in opened)
                opened.add(mark)
        rows.append((torch.tensor(pair.ids), example.label, torch.tensor(tags)))
    rows.sort(key=lambda row: len(row[0]) + 2 * rng.random())
    groups = [list(zip(*rows[start : start + BATCH], strict=True)) for start in range(0, len(rows), BATCH)]
    rng.shuffle(groups)
    return [
        (pad_sequence(ids, True, PADDING), torch.tensor(labels), pad_sequence(tags, True, UNTAGGED))
        for ids, labels, tags in groups
    ]


def loss_and_hits(model: AdaptedReader, batch: Batch) -> tuple[Tensor, Tensor]:
    ids, labels, tags = batch
    logits, tag_logits = model(ids)
    if tag_logits is None:
        return binary_cross_entropy_with_logits(logits[:, 0], labels.float()), (logits[:, 0] > 0) == labels
    # A label of -1 says only that it is some kind of statement.
    known, odds = labels >= 0, logits.log_softmax(1)
    loss = cross_entropy(logits[known], labels[known], label_smoothing=0.02, reduction="sum")
    loss = (loss - odds[~known, :STATEMENTS].logsumexp(1).sum()) / len(labels)
    if (tags != UNTAGGED).any():
        loss = loss + 1.5 * cross_entropy(tag_logits.flatten(0, 1), tags.flatten())
    return loss, torch.where(known, logits.argmax(1) == labels, logits.argmax(1) < STATEMENTS)


def train(task: str, folder: Path) -> None:
    make, classes, rank, epochs, rate = RECIPES[task]
    rng, tokenizer = random.Random(SEED), Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    torch.manual_seed(SEED)
    model = AdaptedReader(folder, rank, classes)
    path = ADAPTERS / f"{task.partition('-')[0]}.safetensors"
    if "-" in task:
        model.load_adapter({name: torch.from_numpy(matrix) for name, matrix in load_adapter(path).items()})
    aside = batches(tokenizer, list(make(rng, True)), rng)
    rounds = [batches(tokenizer, list(make(rng, False)), rng) for _ in range(epochs)]
    optimiser = torch.optim.AdamW(model.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, sum(map(len, rounds)), pct_start=0.08, anneal_strategy="linear", cycle_momentum=False
    )
    for epoch, steps in enumerate(rounds, 1):
        for batch in steps:
            loss_and_hits(model, batch)[0].backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        with torch.no_grad():
            losses, hits = zip(*(loss_and_hits(model, batch) for batch in aside), strict=True)
        accuracy, loss = torch.cat(hits).float().mean(), torch.stack(losses).mean()
        print(f"{task}, epoch {epoch} of {len(steps)} steps: loss {loss:.3f}, accuracy {accuracy:.3f}", flush=True)
        save_adapter({name: matrix.numpy() for name, matrix in model.adapter().items()}, path)


if __name__ == "__main__":
    published = snapshot_download(DEFAULT_READER, revision=READER_REVISION, allow_patterns=["*.json", "*.safetensors"])
    for name in sys.argv[1:] or RECIPES:
        train(name, Path(published))
