"""The forward pass of `plus`: a linear CRF and a BiLSTM-CRF over the same inputs.

It is written once, over `TensorOps`, which NumPy implements for inference and DyNet for training.
Each head is trained to tag by itself, so neither depends on the other, and decoding adds them.
"""

from itertools import count
from typing import Any, Protocol

import numpy as np

from softgaz.batches import Batch
from softgaz.inference.parameters import EMBEDDINGS, ParameterLayout
from softgaz.utils.indexing import Floats, Indices

ENCODER_SCALE = 0.3  # Adam's steps have one size, so many large inputs would dominate the others

type Tensor = Any  # one vector per token


class TensorOps(Protocol):
    """The operations of the forward pass, with access to the named parameters."""

    def convert(self, rows: Floats) -> Tensor:
        """Return a constant with `rows`."""

    def apply_affine(self, name: str, x: Tensor) -> Tensor:
        """Apply the affine layer `name`."""

    def apply_bilstm(self, x: Tensor, batch: Batch) -> Tensor:
        """Return the states of both directions."""

    def apply_dropout(self, x: Tensor, rate: float) -> Tensor:
        """Apply dropout in training, and otherwise return `x`."""

    def apply_tanh(self, x: Tensor) -> Tensor:
        """Apply tanh elementwise."""

    def slice_columns(self, x: Tensor, start: int, end: int) -> Tensor:
        """Return the elements from `start` to `end` of each vector."""

    def concatenate(self, parts: list[Tensor]) -> Tensor:
        """Join each token's vectors."""

    def gather_tokens(self, x: Tensor, indices: Indices) -> Tensor:
        """Return the vectors at `indices`. One past the last token gives zeros."""

    def add(self, terms: list[Tensor]) -> Tensor:
        """Return the sum of `terms`."""


def _compute_linear_head(ops: TensorOps, logits: Tensor, batch: Batch, label_count: int) -> Tensor:
    current = np.arange(batch.token_count)
    previous, following = current - 1, current + 1
    previous[batch.starts] = following[batch.ends - 1] = len(current)  # zeros beyond either end
    parts = (ops.slice_columns(logits, i * label_count, (i + 1) * label_count) for i in count())
    return ops.add([ops.gather_tokens(next(parts), i) for i in (current, previous, following)])


def compute_emissions(
    ops: TensorOps,
    layout: ParameterLayout,
    batch: Batch,
    embeddings: Tensor,
    dense: Floats,
    vectors: Floats | None,
) -> dict[str, Tensor]:
    """Return each head's score for every label at every token of `batch`."""
    settings, blocks = layout.settings, {EMBEDDINGS: embeddings}  # (tokens, block size + logits)
    if layout.dense_names:
        x = ops.apply_dropout(ops.convert(dense), settings.feature_dropout)
        blocks["features"] = ops.apply_affine("features", x)
    if vectors is not None:
        x = ops.apply_dropout(ops.convert(vectors), settings.encoder_dropout)
        blocks["encoder"] = ops.apply_affine("encoder", x * ENCODER_SCALE)
    inputs, logits = [], []
    for name, size in layout.block_sizes.items():
        x = ops.slice_columns(blocks[name], 0, size)
        inputs.append(x if name == EMBEDDINGS else ops.apply_tanh(x))
        logits.append(ops.slice_columns(blocks[name], size, size + layout.logit_size))

    emissions = {}  # (tokens, labels)
    if "linear" in settings.heads:
        emissions["linear"] = _compute_linear_head(ops, ops.add(logits), batch, layout.labels.size)
    if "bilstm" in settings.heads:
        states = ops.apply_bilstm(
            ops.apply_dropout(ops.concatenate(inputs), settings.dropout), batch
        )
        emissions["bilstm"] = ops.apply_affine(
            "output", ops.apply_dropout(states, settings.dropout)
        )
    return emissions
