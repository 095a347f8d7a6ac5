"""What is known of a model once its files are ready."""

from typing import Literal

from msgspec import Struct

INNER_LAYER = "inner_layer_"
"""How the names of a converted model's extra outputs start."""


class ModelFiles(Struct, frozen=True, kw_only=True):
    identity: str
    """Changes whenever the vectors would."""
    graph: str
    tokenizer: str
    max_tokens: int
    pooling: Literal["mean", "first"]
    fits_16_bits: bool = False
    """Whether it was converted here, so that no sum of two of its 8-bit products saturates."""
