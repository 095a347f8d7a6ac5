"""The reader's adapters on disk: 8 bits for each weight, with a scale for each of the low rank's directions."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

Matrix = NDArray[np.float32]
_SCALE = ".scale"


def load_adapter(path: Path) -> dict[str, Matrix]:
    stored = load_file(path)
    return {
        name: (matrix * stored.get(name + _SCALE, 1)).astype(np.float32)
        for name, matrix in stored.items()
        if not name.endswith(_SCALE)
    }


def save_adapter(matrices: Mapping[str, Matrix], path: Path) -> None:
    stored = dict(matrices)
    for name, matrix in matrices.items():
        if name.endswith((".down", ".up")):
            scale = np.abs(matrix).max(axis=int(name.endswith(".up")), keepdims=True) / 127
            stored |= {name: np.rint(matrix / scale).astype(np.int8), name + _SCALE: scale}
    path.write_bytes(save(stored))
