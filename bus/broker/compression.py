"""Compresses the journal's larger events, most of which repeat a conversation."""

import zlib

_SMALLEST = 1024
_LARGEST = 1 << 18
"""Every peer waits while the broker compresses."""


def compress(encoded: bytes) -> bytes:
    return zlib.compress(encoded, 1) if _SMALLEST <= len(encoded) <= _LARGEST else encoded


def decompress(stored: bytes) -> bytes:
    return stored if stored.startswith(b"{") else zlib.decompress(stored)
