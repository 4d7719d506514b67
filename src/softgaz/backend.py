"""DyNet's configuration, and the helpers that every computation graph needs."""

import os
import sys
from array import array
from contextlib import ExitStack
from functools import cache
from typing import Any

import dynet_config
import numpy as np
from numpy.typing import NDArray

from softgaz.storage.arrays import Parameters, validate_parameter
from softgaz.utils.indexing import Floats
from softgaz.utils.locks import GLOBAL_LOCK
from softgaz.utils.progress import iter_chunks

MEMORY_POOLS_MB = "16,4,4,4"  # values, gradients, weights and workspace; each grows on demand
CLEARED_VALUE_COUNT = 1 << 24
STAGING_ROWS = 512

type Expression = Any  # DyNet has no type information


def _import_dynet() -> Any:
    """Hide `sys.argv` and descriptor 2: on import, DyNet consumes flags and prints a banner."""
    for dtype in (np.float32, np.float64):  # NumPy can warn if DyNet flushes subnormals first
        np.finfo(dtype)
    dynet_config.set(mem=MEMORY_POOLS_MB, random_seed=1)
    argv, sys.argv = sys.argv, sys.argv[:1]
    with ExitStack() as stack:
        stack.callback(setattr, sys, "argv", argv)
        if sys.stderr:
            sys.stderr.flush()
            stack.callback(os.close, stderr := os.dup(2))
            stack.callback(os.dup2, stderr, 2)
            os.dup2(stack.enter_context(open(os.devnull, "wb")).fileno(), 2)
        import dynet
    return dynet


dy = _import_dynet()


def seed_dynet(seed: int) -> None:
    """Seed DyNet's generator, avoiding 0, which DyNet replaces by a random seed."""
    dy.reset_random_seed(seed % (2**31 - 1) + 1)


def clear_memory() -> None:
    """Zero DyNet's pool. A product multiplies old memory by 0, so a NaN would persist."""
    dy.renew_cg()
    dy.zeros(CLEARED_VALUE_COUNT).forward()


def _fill_table(table: Any, rows: NDArray[Any]) -> None:
    for index, row in enumerate(rows):
        table.init_row(index, row.tolist())


@cache
def _get_staging_table(width: int) -> tuple[Any, Any]:
    collection = dy.ParameterCollection()  # returned too, since it owns the table
    return collection, collection.add_lookup_parameters((STAGING_ROWS, width), init=0.0)


def convert_to_batch(rows: NDArray[Any]) -> Expression:
    """Return `rows` as a batch of vectors, through a lookup table: 3 times as fast as an input."""
    table, parts = _get_staging_table(rows.shape[1])[1], []
    for part in np.split(rows, range(STAGING_ROWS, len(rows), STAGING_ROWS)):
        _fill_table(table, part)
        parts.append(dy.lookup_batch(table, list(range(len(part))), update=False))
        parts[-1].forward()  # before the table is overwritten
    return parts[0] if len(parts) == 1 else dy.concatenate_to_batch(parts)


def convert_to_rows(batch: Expression) -> Floats:
    """Return a matrix with one row for each element of `batch`."""
    return np.frombuffer(array("f", batch.vec_value()), np.float32).reshape(batch.dim()[1], -1)


def apply_dropout(x: Expression, rate: float) -> Expression:
    """Apply dropout to `x`, unless `rate` is 0."""
    return dy.dropout(x, rate) if rate else x


class ParameterStore:
    """A network's named DyNet parameters: the `initial` values, or else drawn with `seed`."""

    def __init__(self, seed: int, initial: Parameters | None = None) -> None:
        self.collection, self.initial = dy.ParameterCollection(), initial
        self.by_name: dict[str, Any] = {}
        self.checkpoint = dict(initial or {})  # the values to store: in training, the best so far
        self.half_precision_names: list[str] = []  # rounded to float16 in a checkpoint
        self.restore_count = 0
        self.rng = np.random.default_rng(seed)

    def _initialize(
        self, name: str, shape: tuple[int, ...], bound: float, constant: float = 0.0
    ) -> NDArray[Any]:
        if self.initial is None:
            return self.rng.uniform(-bound, bound, shape) if bound else np.full(shape, constant)
        validate_parameter(name, self.initial[name], shape)
        return self.initial[name]

    def _add_parameter(self, name: str, values: NDArray[Any]) -> Expression:
        with GLOBAL_LOCK:
            self.by_name[name] = self.collection.add_parameters(values.shape, init=0.0)
            self.by_name[name].set_value(values)
        return self.by_name[name]

    def add_matrix(self, name: str, rows: int, columns: int) -> Expression:
        """Add a matrix with Glorot uniform initialization."""
        bound = np.sqrt(6 / (rows + columns))
        return self._add_parameter(name, self._initialize(name, (rows, columns), bound))

    def add_bias(self, name: str, size: int, value: float = 0.0) -> Expression:
        """Add a vector that is initialized to `value`."""
        return self._add_parameter(name, self._initialize(name, (size,), 0, value))

    def add_table(self, name: str, rows: int, size: int, bound: float | None = None) -> Any:
        """Add a lookup table drawn from U(±bound). The default `bound` is sqrt(3 / size)."""
        values = self._initialize(name, (rows, size), bound or np.sqrt(3 / size))
        return self.add_table_from_array(name, values)

    def add_table_from_array(self, name: str, values: NDArray[Any]) -> Any:
        """Add a lookup table with `values`."""
        with GLOBAL_LOCK:
            self.by_name[name] = self.collection.add_lookup_parameters(values.shape, init=0.0)
            _fill_table(self.by_name[name], values)
        return self.by_name[name]

    def _read_parameter(self, parameter: Any) -> Floats:
        if not isinstance(parameter, dy.LookupParameters):
            return np.asarray(parameter.as_array(), np.float32)
        parts = []
        for rows in iter_chunks(range(parameter.shape()[0]), STAGING_ROWS):  # `as_array` is slower
            dy.renew_cg()
            parts.append(convert_to_rows(dy.lookup_batch(parameter, list(rows))))
        return np.vstack(parts)

    def get_values(self) -> dict[str, Floats]:
        """Return a copy of every parameter."""
        with GLOBAL_LOCK:
            return {name: self._read_parameter(p) for name, p in self.by_name.items()}

    def set_values(self, values: Parameters) -> None:
        """Overwrite every parameter from `values`."""
        for name, parameter in self.by_name.items():
            if isinstance(parameter, dy.LookupParameters):
                _fill_table(parameter, values[name])
            else:
                parameter.set_value(values[name])

    def save_checkpoint(self) -> None:
        """Copy the current values to `checkpoint`."""
        self.checkpoint = self.checkpoint | self.get_values()
        for name in self.half_precision_names:
            self.checkpoint[name] = self.checkpoint[name].astype(np.float16).astype(np.float32)

    def restore_checkpoint(self) -> None:
        """Reset the parameters to `checkpoint`."""
        self.set_values(self.checkpoint)
        self.restore_count += 1


class Affine:
    """The layer W x + b, from `input_size` to `size` units."""

    def __init__(
        self, store: ParameterStore, name: str, size: int, input_size: int, bias: float = 0.0
    ) -> None:
        self.matrix = store.add_matrix(f"{name}.matrix", size, input_size)
        self.bias = store.add_bias(f"{name}.bias", size, bias)

    def __call__(self, x: Expression) -> Expression:
        """Apply the layer to `x`."""
        return dy.affine_transform([self.bias, self.matrix, x])
