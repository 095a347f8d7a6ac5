"""Kernel ridge regression. It has no training loop, and gives each row's score as if that row were left out."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mnemobus.actors.lib.text.overlap import Array, Overlap, bigrams, letter_runs, unigrams

_SHARPNESS = 3.0
_RIDGE = 0.03
_ROUNDS, _SLACK = 4, 0.7
_WORDING = ((unigrams, 0.03), (bigrams, 0.03), (letter_runs, 0.07))
_LAYER_WEIGHTS = (1.0, 1.0, 2.5, 1.0)
_LARGEST_GROUP = 2500
"""Solving costs the cube of the rows, so beyond this many they are fitted in groups of like texts."""
_GROUP_SOFTNESS = 0.03


class Regression:
    def __init__(self, texts: Sequence[str], vectors: Array | None, labels: Sequence[int | None], classes: int) -> None:
        """`vectors` is by text, layer and dimension. Without them, wording decides alone."""
        self._overlaps = [(Overlap(split, texts), weight) for split, weight in _WORDING]
        self._flat = None if vectors is None else _flatten(vectors)
        targets = np.zeros((len(texts), classes), np.float32)
        for row, label in enumerate(labels):
            if label is not None:
                targets[row, label] = 1
        self._groups = list(_split_into_groups(np.arange(len(texts)), self._flat))
        self._weights = np.zeros_like(targets)
        self.left_out = np.zeros_like(targets)
        """What each row would score if it were a new request."""
        for rows in self._groups:
            wording = np.stack([self.wording(texts[row])[rows] for row in rows])
            kernel = _kernel(wording, None if self._flat is None else self._flat[rows] @ self._flat[rows].T)
            inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(rows), dtype=np.float32))
            aims = targets[rows]
            for _ in range(_ROUNDS):
                self._weights[rows] = inverse @ aims
                self.left_out[rows] = aims - self._weights[rows] / np.diag(inverse)[:, None]
                # Scoring a wrong class below zero is no error, so the fit is not made to undo it.
                aims = np.where(targets[rows] > 0, 1, _SLACK * np.minimum(self.left_out[rows], 0))

    def predict(self, wording: Array, vector: Array | None) -> Array:
        cosines = None if self._flat is None or vector is None else self._flat @ _flatten(vector[None])[0]
        likeness = _kernel(wording, cosines)
        if len(self._groups) > 1:
            # The group with the nearest text knows this neighbourhood best.
            nearest = np.array([likeness[rows].max() for rows in self._groups])
            shares = np.exp((nearest - nearest.max()) / _GROUP_SOFTNESS)
            for rows, share in zip(self._groups, shares / shares.sum(), strict=True):
                likeness[rows] *= share
        return np.asarray(likeness @ self._weights, np.float32)

    def wording(self, text: str) -> Array:
        """Return how like each row the text is worded, for `predict`."""
        return np.asarray(sum(weight * overlap(text) for overlap, weight in self._overlaps), np.float32)


def _kernel(wording: Array, cosines: Array | None) -> Array:
    if cosines is None:
        return np.asarray(wording / sum(weight for _, weight in _WORDING), np.float32)
    return np.asarray(np.exp(_SHARPNESS * (cosines - 1)) + wording, np.float32)


def _flatten(vectors: Array) -> Array:
    weights = np.array(_LAYER_WEIGHTS[-vectors.shape[1] :], np.float32)
    return np.asarray(vectors * np.sqrt(weights / weights.sum())[:, None], np.float32).reshape(len(vectors), -1)


def _split_into_groups(rows: NDArray[np.int64], flat: Array | None) -> Iterator[NDArray[np.int64]]:
    if len(rows) <= _LARGEST_GROUP:
        yield rows
        return
    if flat is not None:
        centred = flat[rows] - flat[rows].mean(axis=0)
        direction = centred[0]
        for _ in range(8):
            direction = centred.T @ (centred @ direction)
            direction /= np.linalg.norm(direction) + 1e-9
        rows = rows[np.argsort(centred @ direction)]
    for half in np.array_split(rows, 2):
        yield from _split_into_groups(half, flat)
