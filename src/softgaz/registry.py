"""The registries of retrievers, recipes and feature sets. docs/extending.md shows how to add one.

An entry is "module:name", and is imported only when it is used.
"""

from pkgutil import resolve_name
from typing import Any

RETRIEVERS = {
    "plus": "softgaz.retrieval.retriever:CalibratedRetriever",
    "wikimen": "softgaz.wikimention:WikiMention",
    "pbel-supervised": "softgaz.pbel:PbelSupervised",
    "pbel-zero": "softgaz.pbel:PbelZero",
    "pbel-calibrated": "softgaz.retrieval.retriever:CalibratedRetriever",
}

# The settings, the `Network` that is trained and, if it is another class, the `Model` that tags.
RECIPES: dict[str, tuple[str, ...]] = {
    "plus": (
        "softgaz.plus.settings:PlusSettings",
        "softgaz.trainers.plus_network:PlusNetwork",
        "softgaz.inference.plus_model:PlusModel",
    ),
    "paper": ("softgaz.settings:PaperSettings", "softgaz.model:PaperNetwork"),
}

# The feature families that a tagger takes. A column's name starts with its family.
_RETRIEVER, _NAME_PARTS = ("top1",), ("titles", "parts", "skeletons")
FAMILY_SETS = {
    "top-1": ("top1",),
    "top-3": ("top3", "count3"),
    "top-30": ("count30",),
    "all": None,
    "plus": (*_RETRIEVER, *_NAME_PARTS),
    "retriever": _RETRIEVER,
    "name-parts": _NAME_PARTS,
}


def get_settings_class(recipe: str) -> Any:
    """Import the `RecipeSettings` of `recipe`."""
    return resolve_name(RECIPES[recipe][0])


def get_network_class(recipe: str) -> Any:
    """Import the `Network` of `recipe`."""
    return resolve_name(RECIPES[recipe][1])


def get_model_class(recipe: str) -> Any:
    """Import the `Model` of `recipe`."""
    return resolve_name(RECIPES[recipe][-1])
