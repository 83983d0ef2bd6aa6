"""Embeddings of texts on some topics, as a language model might give them."""

import numpy as np
import polars as pl


def topics(sizes, width=64, noise=0.6, seed=0, draw=0):
    """Unit-length float32 rows and their topics. Each `draw` is other rows, and more `sizes` add other topics."""
    spreads = np.arange(1, width + 1) ** -0.3
    centres = np.random.default_rng(seed).normal(size=(len(sizes), width)) * spreads
    rng = np.random.default_rng([seed, draw + 1])
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = centres[labels] + noise * spreads * rng.normal(size=(len(labels), width))
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), labels


def embedded(X, first_id=0):
    """The rows as a table with an id and a list column."""
    return pl.DataFrame({"id": first_id + np.arange(len(X)), "embedding": X})
