"""Narrows a vector search by comparing one bit for each dimension, in memory."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]

_PIECE_ROWS = 8192


def signature_of(vector: Vector) -> bytes:
    """Return the vector's signs, padded to whole 64-bit words."""
    packed = np.packbits(vector > 0).tobytes()
    return packed + bytes(-len(packed) % 8)


def shortlist_size(rows: int, wanted: int) -> int:
    """How many rows to compare exactly, so that the true nearest are nearly always among them."""
    return max(300, 4 * wanted, int(2 * math.sqrt(rows)))


class Signatures:
    """One user's signatures, 48 bytes for 384 dimensions, kept word by word for fast scanning."""

    def __init__(self) -> None:
        self._rows = np.empty(0, dtype=np.int64)
        self._words = np.empty((0, 0), dtype=np.uint64)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def extend(self, rows: Sequence[int], signatures: Sequence[bytes]) -> None:
        if not rows:
            return
        words = np.frombuffer(b"".join(signatures), dtype=np.uint64).reshape(len(rows), -1).T
        end = self._count + len(rows)
        if end > len(self._rows):
            grown = np.empty((len(words), end + end // 4), dtype=np.uint64)
            if self._count:
                grown[:, : self._count] = self._words[:, : self._count]
            self._words, self._rows = grown, np.resize(self._rows, grown.shape[1])
        self._rows[self._count : end], self._words[:, self._count : end] = rows, words
        self._count = end

    def sample(self, size: int) -> list[int]:
        """Return rows spread evenly over all that are held."""
        rows: list[int] = self._rows[: self._count : max(1, self._count // size)].tolist()
        return rows

    def nearest(self, vector: Vector, size: int, allowed: Sequence[int] | None) -> list[int]:
        """Return the `size` rows whose signs agree best with the vector's, in no order."""
        rows, words = self._rows[: self._count], self._words[:, : self._count]
        if allowed is not None:
            passing = np.isin(rows, allowed)
            rows, words = rows[passing], words[:, passing]
        if len(rows) > size:
            signs = np.frombuffer(signature_of(vector), dtype=np.uint64)
            # A sign that differs costs more where the query is strong, so those bits count three times.
            strong = np.frombuffer(signature_of(np.abs(vector) - np.median(np.abs(vector))), dtype=np.uint64)
            distance = np.zeros(len(rows), dtype=np.uint16)
            # In pieces that stay in the processor's cache.
            for start in range(0, len(rows), _PIECE_ROWS):
                piece = slice(start, start + _PIECE_ROWS)
                differing = words[:, piece] ^ signs[:, None]
                counts = np.bitwise_count(differing)
                differing &= strong[:, None]
                counts += 2 * np.bitwise_count(differing)
                counts.sum(axis=0, dtype=np.uint16, out=distance[piece])
            rows = rows[np.argpartition(distance, size)[:size]]
        nearest: list[int] = np.sort(rows).tolist()
        return nearest
