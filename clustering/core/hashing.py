"""64-bit hashes that are the same in every release, unlike those of Polars and DuckDB. They are not cryptographic."""

import numpy as np

from ..jit.compiler import kernel, subroutine
from .blocks import read_only


def absorb(hashes: np.ndarray, words: np.ndarray) -> None:
    """Mix a 64-bit word into each hash, in place."""
    _absorb(hashes, read_only(words.view(np.uint64)))


def hash_texts(offsets: np.ndarray, content: np.ndarray) -> np.ndarray:
    """A hash of each of the byte strings content[offsets[i]:offsets[i + 1]]."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    _hash_texts(read_only(offsets), read_only(content), hashes)
    return hashes


@subroutine
def _mixed(state: np.uint64, word: np.uint64) -> np.uint64:
    """SplitMix64's finaliser (Steele, Lea and Flood 2014)."""
    x = (state ^ word) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel
def _absorb(hashes: np.ndarray, words: np.ndarray) -> None:
    for row in range(len(hashes)):
        hashes[row] = _mixed(hashes[row], words[row])


@kernel
def _hash_texts(offsets: np.ndarray, content: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        start, stop = offsets[row], offsets[row + 1]
        state = _mixed(np.uint64(0), np.uint64(stop - start))
        while start + 8 <= stop:
            word = np.uint64(0)
            for byte in range(8):
                word |= np.uint64(content[np.uint64(start + byte)]) << np.uint64(8 * byte)
            state, start = _mixed(state, word), start + 8
        word = np.uint64(0)
        for position in range(start, stop):
            word = (word << np.uint64(8)) | np.uint64(content[position])
        hashes[row] = _mixed(state, word)
