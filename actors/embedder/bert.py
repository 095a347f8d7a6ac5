"""Builds an ONNX graph from a BERT or XLM-RoBERTa checkpoint in safetensors, with no PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from mnemobus.actors.embedder.manifest import ADAPTED, HEAD_LAYERS, INNER_LAYER
from mnemobus.bus.errors import ConfigError

_FUSED = "com.microsoft"
_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def build_graph(folder: Path, target: Path, *, quantise: bool = True) -> None:
    """Write a model that gives `last_hidden_state` and three inner layers,
    or `logits` if the checkpoint has a classifier.

    The reader's gives `logits` and one inner layer, and takes a low-rank adapter's matrices as optional inputs.

    Quantised, the products are 8-bit. Each token's activations are scaled on their own, so
    a vector never depends on the other texts in its batch.
    """
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    shape = (config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute"))
    if shape not in (("bert", "gelu", "absolute"), ("xlm-roberta", "gelu", "absolute")):
        raise ConfigError(
            f"The model in {folder} is of type {config.get('model_type')!r} and has no ONNX file. mnemobus "
            "converts only BERT and XLM-RoBERTa models; choose one that comes with model.onnx."
        )
    with safe_open(folder / "model.safetensors", "np") as weights:
        graph = _Graph(weights, config, quantise).build()
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), target)


class _Graph:
    def __init__(self, weights: Any, config: dict[str, Any], quantise: bool) -> None:
        self._weights = weights
        self._names = {name.removeprefix("bert.").removeprefix("roberta."): name for name in weights.keys()}  # noqa: SIM118
        self._config = config
        self._is_reader = "classifier.out_proj.weight" in self._names
        self._adapter_inputs: list[onnx.ValueInfoProto] = []
        self._quantise = quantise
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._tokens_in_int8: dict[str, tuple[str, str]] = {}
        if quantise:
            self._step = self._constant(np.array(1 / 127, np.float32))
            self._zero = self._constant(np.array(128, np.uint8))

    def build(self) -> onnx.GraphProto:
        hidden = self._embeddings()
        mask = self._op("Cast", "attention_mask", to=TensorProto.INT32)
        layers = []
        for number in range(self._config["num_hidden_layers"]):
            hidden = self._layer(hidden, mask, f"encoder.layer.{number}")
            layers.append(hidden)
        output = "last_hidden_state"
        shown = [layers[max(len(layers) * sixths // 6 - 1, 0)] for sixths in (1, 3, 5)]
        inner = {f"{INNER_LAYER}{number}": layer for number, layer in enumerate(shown)}
        if self._is_reader:
            first = self._op("Gather", hidden, self._constant(np.array(0)), axis=1)
            pooled = self._op("Tanh", self._affine(first, "classifier.dense"))
            hidden, output = self._affine(pooled, "classifier.out_proj"), "logits"
            inner = {f"{INNER_LAYER}0": layers[:HEAD_LAYERS][-1]}
        elif "classifier.weight" in self._names:
            first = self._op("Gather", hidden, self._constant(np.array(0)), axis=1)
            pooled = self._op("Tanh", self._affine(first, "pooler.dense"))
            hidden, output, inner = self._affine(pooled, "classifier"), "logits", {}
        named = {output: hidden, **inner}
        self._nodes += [helper.make_node("Identity", [value], [name]) for name, value in named.items()]
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"]) for name in _INPUTS]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in named]
        return helper.make_graph(self._nodes, "bert", inputs + self._adapter_inputs, outputs, self._constants)

    def _embeddings(self) -> str:
        table = self._weight("embeddings.word_embeddings.weight")
        if self._quantise:
            steps, scales = _to_int8(table)
            rows = self._op("Cast", self._op("Gather", self._constant(steps), "input_ids"), to=TensorProto.FLOAT)
            words = self._op("Mul", rows, self._op("Gather", self._constant(scales), "input_ids"))
        else:
            words = self._op("Gather", self._constant(table), "input_ids")
        length = self._op("Shape", "input_ids", start=1)
        zero = self._constant(np.array([0]))
        # XLM-RoBERTa's positions start after its padding token's.
        first = 2 if self._config["model_type"] == "xlm-roberta" else 0
        by_position = self._constant(self._weight("embeddings.position_embeddings.weight")[first:])
        positions = self._op("Slice", by_position, zero, length, zero)
        types = self._op("Gather", self._stored("embeddings.token_type_embeddings.weight"), "token_type_ids")
        total = self._op("Add", self._op("Add", words, types), positions)
        return self._op("LayerNormalization", total, *self._norm("embeddings.LayerNorm"), epsilon=self._epsilon)

    def _layer(self, hidden: str, mask: str, name: str) -> str:
        parts = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        bias = self._constant(np.concatenate([self._weight(f"{part}.bias") for part in parts]))
        projections = [self._product(hidden, part) for part in parts]
        heads = self._config["num_attention_heads"]
        attended = self._op("MultiHeadAttention", *projections, bias, mask, domain=_FUSED, num_heads=heads)
        hidden = self._residual(attended, hidden, f"{name}.attention.output")
        wide = self._product(hidden, f"{name}.intermediate.dense")
        wide = self._op("BiasGelu", wide, self._stored(f"{name}.intermediate.dense.bias"), domain=_FUSED)
        return self._residual(wide, hidden, f"{name}.output")

    def _residual(self, value: str, skip: str, name: str) -> str:
        inputs = (self._product(value, f"{name}.dense"), skip, *self._norm(f"{name}.LayerNorm"))
        bias = self._stored(f"{name}.dense.bias")
        return self._op("SkipLayerNormalization", *inputs, bias, domain=_FUSED, epsilon=self._epsilon)

    def _affine(self, value: str, name: str) -> str:
        return self._op("Gemm", value, self._stored(f"{name}.weight"), self._stored(f"{name}.bias"), transB=1)

    def _product(self, value: str, name: str) -> str:
        product = self._frozen_product(value, name)
        if not self._is_reader or name.split(".", 3)[3] not in ADAPTED:
            return product
        outputs, inputs = self._weight(f"{name}.weight").shape
        for part, shape, unused in (("down", [inputs, "rank"], (inputs, 1)), ("up", ["rank", outputs], (1, outputs))):
            self._adapter_inputs.append(helper.make_tensor_value_info(f"{name}.{part}", TensorProto.FLOAT, shape))
            self._constants.append(numpy_helper.from_array(np.zeros(unused, np.float32), f"{name}.{part}"))
            value = self._op("MatMul", value, f"{name}.{part}")
        return self._op("Add", product, value)

    def _frozen_product(self, value: str, name: str) -> str:
        matrix = self._weight(f"{name}.weight")
        if not self._quantise:
            return self._op("MatMul", value, self._constant(matrix.T))
        if value not in self._tokens_in_int8:
            # onnxruntime's own dynamic quantisation takes one scale for the whole batch.
            peak = self._op("ReduceMax", self._op("Abs", value), axes=[-1])
            scaled = self._op("QuantizeLinear", self._op("Div", value, peak), self._step, self._zero)
            self._tokens_in_int8[value] = scaled, peak
        scaled, peak = self._tokens_in_int8[value]
        steps, scales = _to_int8(matrix, paired=True)
        weights, zeros = self._constant(np.ascontiguousarray(steps.T)), self._constant(np.zeros(len(matrix), np.int8))
        inputs = (scaled, weights, self._step, self._constant(scales.ravel()), self._zero, zeros)
        return self._op("Mul", self._op("MatMulIntegerToFloat", *inputs, domain=_FUSED), peak)

    def _norm(self, name: str) -> tuple[str, str]:
        return self._stored(f"{name}.weight"), self._stored(f"{name}.bias")

    def _weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._weights.get_tensor(self._names[name]), dtype=np.float32)

    def _stored(self, name: str) -> str:
        return self._constant(self._weight(name))

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name


def _to_int8(values: NDArray[np.float32], *, paired: bool = False) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Scale each run along the last axis to fill -127 to 127. Returns the steps and the scales.

    With `paired`, the sum of each two neighbours fits as well. An x86 processor without VNNI adds
    their products in 16 bits, which would otherwise saturate.
    """
    largest = np.maximum(values.max(axis=-1, keepdims=True), -values.min(axis=-1, keepdims=True))
    if paired:
        sums = np.add.reduceat(values, range(0, values.shape[-1], 2), axis=-1)
        largest = np.maximum(largest, np.abs(sums).max(axis=-1, keepdims=True))
    scales = (np.maximum(largest, 1e-12) / 127).astype(np.float32)
    scaled = values / scales
    return np.rint(scaled, out=scaled).astype(np.int8), scales
