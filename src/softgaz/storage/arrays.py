"""Stored arrays. They are untrusted input, so their types, shapes and indices are validated."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgaz.storage.schema import validate_field
from softgaz.utils.errors import StoredFormatError
from softgaz.utils.indexing import Floats

type Parameters = Mapping[str, Floats]


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write `arrays` to an uncompressed `.npz` file."""
    np.savez(path, allow_pickle=False, **arrays)


def load_arrays(
    path: Path, shapes: Mapping[str, str] | None = None, **sizes: int
) -> dict[str, NDArray[Any]]:
    """Read an `.npz` file and validate it.

    `shapes` gives each array's NumPy kinds and dimension names, as in "f rows width". Dimensions
    with the same name must have the same size, which `sizes` may specify.
    """
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            validate_field(
                f"{member.filename}'s compression", member.compress_type, zipfile.ZIP_STORED
            )
    with np.load(path, allow_pickle=False) as stored:
        arrays = dict(stored)
    for name, shape in (shapes or {}).items():
        kinds, *dimensions = shape.split()
        if (array := arrays[name]).dtype.kind not in kinds or array.ndim != len(dimensions):
            raise StoredFormatError(f"{name!r} is {array.dtype} {array.shape}; expected {shape!r}")
        for dimension, size in zip(dimensions, array.shape, strict=True):
            validate_field(f"{dimension!r} of {name!r}", size, sizes.setdefault(dimension, size))
    return arrays


def validate_range(name: str, values: ArrayLike, start: int, stop: int) -> None:
    """Raise `StoredFormatError` unless all `values` are in `range(start, stop)`."""
    if not ((start <= (array := np.asarray(values))) & (array < stop)).all():
        raise StoredFormatError(f"{name} must be from {start} to {stop - 1}")


def validate_parameter(name: str, array: Floats, shape: tuple[int, ...]) -> None:
    """Raise `StoredFormatError` unless `array` is float32 and has `shape`."""
    validate_field(f"parameter {name!r}", f"{array.dtype} {array.shape}", f"float32 {shape}")


def save_parameters(path: Path, parameters: Parameters) -> None:
    """Write `parameters`, each in half precision if that is lossless."""
    with np.errstate(over="ignore"):
        halves = {name: array.astype(np.float16) for name, array in parameters.items()}
    lossless = {name: half for name, half in halves.items() if (half == parameters[name]).all()}
    save_arrays(path, {**parameters, **lossless})


def load_parameters(path: Path) -> dict[str, Floats]:
    """Read what `save_parameters` wrote, in single precision."""
    arrays = load_arrays(path).items()
    return {name: a.astype(np.float32) if a.dtype == np.float16 else a for name, a in arrays}
