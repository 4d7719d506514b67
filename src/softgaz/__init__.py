"""Soft gazetteers for named entity recognition in languages with little data.

DyNet and the other large libraries are imported when a function first needs them.
"""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from softgaz.utils.errors import InputError

if TYPE_CHECKING:
    from softgaz.api.check import check
    from softgaz.api.entities import entity_table
    from softgaz.api.evaluate import evaluate
    from softgaz.api.gazetteer import build_gazetteer
    from softgaz.api.suggest import suggest
    from softgaz.api.train import train
    from softgaz.gazetteer import Gazetteer
    from softgaz.tagger import Tagger

__version__ = "0.3.0"
__all__ = ["InputError", "build_gazetteer", "check", "entity_table", "evaluate"]
__all__ += ["load", "load_gazetteer", "suggest", "train"]

_MODULE_NAMES = {"build_gazetteer": "gazetteer", "entity_table": "entities"}  # where they differ


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'softgaz' has no attribute {name!r}")
    return getattr(import_module(f"softgaz.api.{_MODULE_NAMES.get(name, name)}"), name)


def load(folder: str | PathLike[str], encoder: str | PathLike[str] | None = None) -> Tagger:
    """Load the model in `folder`. `encoder` locates its pretrained encoder, if that has moved."""
    from softgaz.model_io import load_tagger

    return load_tagger(Path(folder), str(encoder) if encoder else None)


def load_gazetteer(folder: str | PathLike[str]) -> Gazetteer:
    """Load the gazetteer in `folder`."""
    from softgaz.gazetteer import Gazetteer

    return Gazetteer.load(Path(folder))
