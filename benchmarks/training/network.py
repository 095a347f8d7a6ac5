"""The reader in PyTorch: the published weights, frozen, with a low-rank adapter on each layer."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from mnemobus.actors.embedder.manifest import ADAPTED, HEAD_LAYERS

LAYERS, HEADS, WIDTH, TAGS = 12, 12, 384, 3
PADDING = 1
GAIN = 4.0


class AdaptedReader(nn.Module):
    """With no `classes`, the published head gives the one logit."""

    def __init__(self, folder: Path, rank: int, classes: int) -> None:
        super().__init__()
        self.frozen = {
            name.removeprefix("roberta."): value for name, value in load_file(folder / "model.safetensors").items()
        }
        self.layers = HEAD_LAYERS if classes else LAYERS
        self.centre: Tensor | None = None
        self.names = [f"encoder.layer.{layer}.{matrix}" for layer in range(self.layers) for matrix in ADAPTED]
        shapes = [self.frozen[f"{name}.weight"].shape for name in self.names]
        self.down = nn.ParameterList(torch.randn(inputs, rank) / inputs**0.5 for _, inputs in shapes)
        self.up = nn.ParameterList(torch.zeros(rank, outputs) for outputs, _ in shapes)
        self.head = nn.Linear(WIDTH, classes + TAGS) if classes else None
        for name, value in self.frozen.items():
            if name.startswith("encoder") and "LayerNorm" not in name:
                self.frozen[name] = value.bfloat16()

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return each row's logits, and each token's for its tag."""
        mask, (rows, length) = ids != PADDING, ids.shape
        hidden = self.frozen["embeddings.word_embeddings.weight"][ids]
        hidden += self.frozen["embeddings.position_embeddings.weight"][2 : length + 2]
        hidden = self._norm(hidden + self.frozen["embeddings.token_type_embeddings.weight"], "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self.layers)):
            query, key, value = (
                self._linear(hidden, f"{layer}.attention.self.{part}")
                .view(rows, length, HEADS, -1)
                .transpose(1, 2)
                .float()
                for part in ("query", "key", "value")
            )
            attended = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
            attended = self._linear(attended.transpose(1, 2).flatten(2), f"{layer}.attention.output.dense")
            hidden = self._norm(hidden + attended, f"{layer}.attention.output")
            wide = functional.gelu(self._linear(hidden, f"{layer}.intermediate.dense"))
            hidden = self._norm(hidden + self._linear(wide, f"{layer}.output.dense"), f"{layer}.output")
        if self.head is None:
            pooled = torch.tanh(self._linear(hidden[:, 0], "classifier.dense"))
            return self._linear(pooled, "classifier.out_proj"), None
        # The states differ little about a large mean, from which a head would learn slowly.
        self.centre = hidden[mask].mean(0).detach() if self.centre is None else self.centre
        scores = self.head((hidden - self.centre) * GAIN)
        return (scores[..., :-TAGS] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True), scores[..., -TAGS:]

    def load_adapter(self, trained: dict[str, Tensor]) -> None:
        for name, down, up in zip(self.names, self.down, self.up, strict=True):
            down.data, up.data = trained[f"{name}.down"].float(), trained[f"{name}.up"].float()

    def adapter(self) -> dict[str, Tensor]:
        """Return what was trained, under the names that the embedder loads."""
        trained = {f"{name}.down": matrix for name, matrix in zip(self.names, self.down, strict=True)}
        trained |= {f"{name}.up": matrix for name, matrix in zip(self.names, self.up, strict=True)}
        if self.head is not None and self.centre is not None:
            weight = self.head.weight * GAIN
            trained |= {"head.weight": weight, "head.bias": self.head.bias - weight @ self.centre}
        return {name: value.detach() for name, value in trained.items()}

    def _linear(self, value: Tensor, name: str) -> Tensor:
        weight = self.frozen[f"{name}.weight"]
        value = value.to(weight.dtype)
        result = functional.linear(value, weight, self.frozen[f"{name}.bias"])
        if name not in self.names:
            return result
        place = self.names.index(name)
        return result + value @ self.down[place].bfloat16() @ self.up[place].bfloat16()

    def _norm(self, value: Tensor, name: str) -> Tensor:
        weights = self.frozen[f"{name}.LayerNorm.weight"], self.frozen[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(value, (WIDTH,), *weights, eps=1e-5)
