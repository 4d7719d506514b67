"""The BiLSTM of section 4, over batches without padding."""

from collections.abc import Sequence

import numpy as np

from softgaz.backend import Affine, Expression, ParameterStore, dy
from softgaz.batches import Batch
from softgaz.settings import LSTM_GATES
from softgaz.utils.indexing import Indices


class LSTM:
    """One direction. Each gate has separate matrices, since slicing is slow in DyNet."""

    def __init__(self, store: ParameterStore, name: str, size: int, input_size: int) -> None:
        names = {f"{name}.{gate}": float(gate == "forget") for gate in LSTM_GATES}
        self.input_layers = [Affine(store, n, size, input_size, bias) for n, bias in names.items()]
        self.state_matrices = [store.add_matrix(f"{n}.state", size, size) for n in names]

    def __call__(
        self, x: Expression, steps: Sequence[Indices], mask: Expression
    ) -> list[Expression]:
        """Return the states at each step, reading the tokens of `x` in the order of `steps`.

        `mask` is each sentence's dropout mask for its recurrent state, or None.
        """
        projected = [layer(x) for layer in self.input_layers]  # outside the time loop
        states: list[Expression] = []
        h = c = None
        for step, tokens in enumerate(indices.tolist() for indices in steps):
            gates = [dy.pick_batch_elems(gate, tokens) for gate in projected]
            if step:  # the first state is zero
                if len(tokens) < len(steps[step - 1]):
                    active = list(range(len(tokens)))
                    h, c = dy.pick_batch_elems(h, active), dy.pick_batch_elems(c, active)
                    mask = None if mask is None else dy.pick_batch_elems(mask, active)
                h = h if mask is None else dy.cmult(h, mask)
                pairs = zip(gates, self.state_matrices, strict=True)
                gates = [dy.affine_transform([gate, matrix, h]) for gate, matrix in pairs]
            i, f, o, g = gates
            update = dy.cmult(dy.logistic(i), dy.tanh(g))
            c = update + dy.cmult(dy.logistic(f), c) if step else update
            h = dy.cmult(dy.logistic(o), dy.tanh(c))
            states.append(h)
        return states


class BiLSTM:
    """Two LSTMs of `size` units, whose states are concatenated."""

    def __init__(self, store: ParameterStore, size: int, input_size: int) -> None:
        self.size = size
        self.forward = LSTM(store, "forward", size, input_size)
        self.backward = LSTM(store, "backward", size, input_size)

    def __call__(self, x: Expression, batch: Batch, dropout: float = 0.0) -> Expression:
        """Return each token's states. As in DyNet, a sentence has one dropout mask per LSTM."""
        states, sentence_count = [], len(batch.lengths)
        for lstm, steps in (
            (self.forward, batch.forward_steps),
            (self.backward, batch.backward_steps),
        ):
            inputs, state_mask = x, None
            if dropout:
                input_mask, state_mask = (
                    dy.random_bernoulli(size, 1 - dropout, 1 / (1 - dropout), sentence_count)
                    for size in (x.dim()[0][0], self.size)
                )
                sentence_indices = np.repeat(range(sentence_count), batch.lengths).tolist()
                inputs = dy.cmult(x, dy.pick_batch_elems(input_mask, sentence_indices))
            states += lstm(inputs, steps, state_mask)
        # Picking each token's two states side by side is faster than `concatenate`.
        order = np.argsort(
            np.concatenate(batch.forward_steps + batch.backward_steps), kind="stable"
        )
        pairs = dy.pick_batch_elems(dy.concatenate_to_batch(states), order.tolist())
        return dy.reshape(pairs, (2 * self.size,), batch.token_count)
