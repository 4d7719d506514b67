"""`TensorOps` in DyNet. A tensor is a batch with one element per token."""

import numpy as np

from softgaz.backend import Affine, Expression, ParameterStore, apply_dropout, convert_to_batch, dy
from softgaz.batches import Batch
from softgaz.bilstm import BiLSTM
from softgaz.inference.parameters import EMBEDDINGS, LINEAR_OFFSETS, ParameterLayout
from softgaz.plus.sparse_features import SparseFeatures
from softgaz.utils.indexing import Floats, Indices
from softgaz.utils.progress import iter_chunks

WORDS_PER_PRODUCT = 32  # the cost of a product with their features is quadratic in this


def _build_gradient_masks(layout: ParameterLayout) -> dict[str, Floats]:
    """Return, for each layer, which outputs only score the labels of `trained_types`."""
    is_trained = np.array(
        [name[2:] in layout.settings.trained_types for name in layout.labels.names]
    )
    logits = np.tile(is_trained, LINEAR_OFFSETS)
    masks = {name: np.pad(logits, (size, 0)) for name, size in layout.block_sizes.items()}
    transitions = is_trained[:, None] | np.pad(is_trained, (0, 1))
    masks |= {"output": is_trained, "transitions": transitions.ravel()}
    return {name: mask.astype(np.float32) for name, mask in masks.items()}


class DynetOps:
    """The trainable layers of `layout`, with their parameters in `store`."""

    convert, slice_columns = staticmethod(convert_to_batch), staticmethod(dy.pick_range)
    apply_tanh, concatenate, add = map(staticmethod, (dy.tanh, dy.concatenate, dy.esum))

    def __init__(self, store: ParameterStore, layout: ParameterLayout) -> None:
        shapes, settings, self.is_training = dict(layout.iter_shapes()), layout.settings, False
        self.layers = {n: Affine(store, n, *shapes[f"{n}.matrix"]) for n in layout.input_sizes}
        self.bilstm = BiLSTM(store, settings.hidden_size, sum(layout.block_sizes.values()))
        self.layers["output"] = Affine(store, "output", *shapes["output.matrix"])
        size = layout.labels.can_follow.size
        self._transitions = {h: store.add_bias(f"{h}.transitions", size) for h in settings.heads}
        for parameter in store.by_name.values():
            parameter.set_updated(not settings.train_embeddings_only)
        self.embeddings = store.add_table(EMBEDDINGS, *shapes[EMBEDDINGS])
        self.gradient_masks = _build_gradient_masks(layout) if settings.trained_types else {}

    def _mask_gradient(self, name: str, x: Expression) -> Expression:
        if name not in self.gradient_masks:
            return x
        constant = dy.nobackprop(x)
        return constant + dy.cmult(x - constant, dy.inputTensor(self.gradient_masks[name]))

    def get_transitions(self, head: str) -> Expression:
        """Return the transition scores of `head`."""
        return self._mask_gradient("transitions", self._transitions[head])

    def embed_words(self, features: SparseFeatures) -> Expression:
        """Return each word's weighted sum of the embeddings of its `features`."""
        width, word_count, sums = self.embeddings.shape()[1], len(features.bounds) - 1, []
        columns = np.repeat(np.arange(word_count) % WORDS_PER_PRODUCT, np.diff(features.bounds))
        for words in iter_chunks(range(word_count), WORDS_PER_PRODUCT):
            part = slice(features.bounds[words[0]], features.bounds[words[-1] + 1])
            rows, inverse = np.unique(features.rows[part], return_inverse=True)
            vectors = dy.reshape(
                dy.lookup_batch(self.embeddings, rows.tolist()), (width, len(rows))
            )
            shape = (len(rows), len(words))
            weights = dy.sparse_inputTensor((inverse, columns[part]), features.values[part], shape)
            sums.append(dy.reshape(vectors * weights, (width,), len(words)))
        return self._mask_gradient(EMBEDDINGS, dy.concatenate_to_batch(sums))

    def apply_affine(self, name: str, x: Expression) -> Expression:
        """Apply the affine layer `name`."""
        return self._mask_gradient(name, self.layers[name](x))

    def apply_bilstm(self, x: Expression, batch: Batch) -> Expression:
        """Return the states of both directions."""
        states = self.bilstm(x, batch)
        return dy.nobackprop(states) if self.gradient_masks else states

    def apply_dropout(self, x: Expression, rate: float) -> Expression:
        """Apply dropout if `is_training` is set."""
        return apply_dropout(x, rate) if self.is_training else x

    def gather_tokens(self, x: Expression, indices: Indices) -> Expression:
        """Return the elements at `indices`, after appending zeros."""
        return dy.pick_batch_elems(
            dy.concatenate_to_batch([x, dy.zeros(x.dim()[0])]), indices.tolist()
        )
