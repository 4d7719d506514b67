"""Saving and loading a model's settings, vocabulary and parameters."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from softgaz.crf import Model
from softgaz.migrations.model_upgrade import upgrade_model
from softgaz.registry import get_model_class, get_settings_class
from softgaz.storage.arrays import load_parameters, save_parameters
from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import read_json, wrap_load_errors
from softgaz.storage.schema import Record, deserialize, serialize
from softgaz.vocabulary import UNKNOWN_ID


def save_model(model: Model, directory: Path) -> Record:
    """Write the files of `model` in `directory`, and return its fields of the manifest.

    Words are sorted by hash, since their order of occurrence would reveal the sentences.
    """
    hashes, parameters = model.vocabulary.word_hashes, dict(model.parameters)
    if "words" in parameters:
        order = sorted(range(len(hashes)), key=hashes.__getitem__)
        parameters["words"] = parameters["words"][[UNKNOWN_ID, *(index + 1 for index in order)]]
    vocabulary = replace(model.vocabulary, word_hashes=sorted(hashes))
    write_json(directory / "vocabulary.json", serialize(vocabulary))
    save_parameters(directory / "weights.npz", parameters)
    return {
        "recipe": model.settings.recipe,
        "settings": serialize(model.settings),
        "columns": model.columns,
    }


def load_model(directory: Path, manifest: Record) -> Model:
    """Read what `save_model` wrote in any format version, upgrading `manifest` in place."""
    with wrap_load_errors(directory / "weights.npz", "model"):
        parameters = load_parameters(directory / "weights.npz")
    with wrap_load_errors(directory, "model"):
        upgrade_model(manifest, vocabulary := read_json(directory / "vocabulary.json"), parameters)
        settings = deserialize(get_settings_class(manifest["recipe"]), manifest["settings"])
        model_class = get_model_class(manifest["recipe"])
        return cast(
            Model,
            model_class.from_parameters(settings, vocabulary, manifest["columns"], parameters),
        )
