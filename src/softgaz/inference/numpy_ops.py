"""`TensorOps` in NumPy. A tensor is a (tokens, width) matrix."""

from typing import Any

import numpy as np

from softgaz.batches import Batch
from softgaz.inference.parameters import LSTM_DIRECTIONS
from softgaz.settings import LSTM_GATES
from softgaz.storage.arrays import Parameters
from softgaz.utils.indexing import Floats, Indices, invert_permutation


class NumpyOps:
    """Inference with fixed `parameters`."""

    convert: Any = staticmethod(np.asarray)
    apply_tanh: Any = staticmethod(np.tanh)
    concatenate: Any = staticmethod(np.hstack)

    def __init__(self, parameters: Parameters) -> None:
        # sigmoid(x) = 1 / (1 + exp(-x)) and tanh(x) = 2 sigmoid(2x) - 1, and exp is the quickest.
        scales = {gate: -2 if gate == "cell" else -1 for gate in LSTM_GATES}

        def stack_weights(name: str) -> Floats:
            return np.column_stack(
                [parameters[f"{name}.{s}"] for s in ("state", "matrix", "bias")]
            ).T

        self.parameters = parameters
        self.gate_matrices = np.array(  # (gates, directions, state + input + 1, state)
            [[s * stack_weights(f"{d}.{g}") for d in LSTM_DIRECTIONS] for g, s in scales.items()]
        )

    def apply_affine(self, name: str, x: Floats) -> Floats:
        """Apply the affine layer `name`."""
        output: Floats = x @ self.parameters[f"{name}.matrix"].T
        output += self.parameters[f"{name}.bias"]
        return output

    @np.errstate(over="ignore")  # an infinite denominator gives the correct limit
    def apply_bilstm(self, x: Floats, batch: Batch) -> Floats:
        """Run both directions together, with one product for each time step."""
        *_, width, size = self.gate_matrices.shape
        order = batch.step_order
        tokens = np.stack([order.forward, order.backward])
        states = np.empty((2, len(x), size), np.float32)  # in the order of `tokens`
        inputs = np.zeros((2, len(batch.lengths), width), np.float32)
        inputs[:, :, -1], cell = 1, np.zeros_like(inputs[:, :, :size])  # times -2
        for step in order.steps:
            inputs, cell = inputs[:, : step.stop - step.start], cell[:, : step.stop - step.start]
            inputs[:, :, size:-1] = x.take(tokens[:, step], axis=0)
            gates = inputs @ self.gate_matrices
            np.exp(gates, out=gates)
            gates += 1  # the reciprocals of the sigmoids
            input_gate, forget_gate, output_gate, update = gates
            np.divide(-4, update, out=update)
            update += 2
            update /= input_gate
            cell = np.divide(cell, forget_gate, out=forget_gate)
            cell += update
            hidden = np.exp(cell, out=update)
            hidden += 1
            np.divide(2, hidden, out=hidden)
            hidden -= 1
            hidden /= output_gate
            inputs[:, :, :size] = states[:, step] = hidden
        state_rows = invert_permutation((2 * tokens + [[0], [1]]).ravel())
        return states.reshape(-1, size).take(state_rows, axis=0).reshape(len(x), -1)

    def apply_dropout(self, x: Floats, rate: float) -> Floats:
        """Return `x`."""
        return x

    def slice_columns(self, x: Floats, start: int, end: int) -> Floats:
        """Return the columns from `start` to `end`."""
        return x[:, start:end]

    def gather_tokens(self, x: Floats, indices: Indices) -> Floats:
        """Return the rows at `indices`, after appending a row of zeros."""
        return np.vstack([x, np.zeros_like(x[:1])]).take(indices, axis=0)

    def add(self, terms: list[Floats]) -> Floats:
        """Return the sum of `terms`."""
        return sum(terms[1:], terms[0])
