"""Saving, loading and pickling taggers."""

import copyreg
import shutil
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from softgaz.checkpoint import load_model, save_model
from softgaz.encoders.encoder import TransformerEncoder
from softgaz.gazetteer import Gazetteer
from softgaz.inference.overrides import NameList
from softgaz.inference.parameters import PROJECTION
from softgaz.migrations.model_upgrade import read_entities
from softgaz.pipeline.cluster import RECEIVED_MODELS
from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import hash_json, read_manifest, wrap_load_errors, write_manifest
from softgaz.storage.schema import deserialize, serialize, validate_field
from softgaz.tagger import Tagger
from softgaz.text.split_rules import SplitRules
from softgaz.text.tokenizer import Tokenizer
from softgaz.utils.errors import InputError

MAX_UNPICKLED_TAGGERS = 8  # that a worker process keeps

_LOADED_TAGGERS: WeakValueDictionary[str, Tagger] = WeakValueDictionary()  # by checksum


def save_tagger(tagger: Tagger, directory: Path, checkpoint: Path | None = None) -> None:
    """Create `directory` and write `tagger`. The gazetteer is copied from any `checkpoint`."""
    directory.mkdir()
    record = save_model(tagger.model, directory)
    write_json(
        directory / "entities.json",
        {
            "seen": sorted(tagger.training_entities or ()),
            "titles": sorted(tagger.title_hashes),
            "names": tagger.stored_names and tagger.stored_names.serialize(),
        },
    )
    if gazetteer := tagger.gazetteer:
        if checkpoint:
            shutil.copytree(checkpoint / "gazetteer", directory / "gazetteer")
        else:
            gazetteer.save(directory / "gazetteer")
    record |= {"about": tagger.metadata, "encoder": tagger.encoder and tagger.encoder.record}
    tokenizer = tagger.tokenization
    record["tokenizer"] = {"version": tokenizer.version, "hides_handles": tokenizer.hides_handles}
    write_manifest(directory, "model", record | {"cuts": serialize(tokenizer.split_rules)})


def load_tagger(directory: Path, encoder_name: str | None = None) -> Tagger:
    """Read a tagger. `encoder_name` locates its pretrained encoder, if that has moved."""
    checksum = hash_json(manifest := read_manifest(directory, "model"))
    model = load_model(directory, manifest)
    with wrap_load_errors(directory, "model"):
        entities = read_entities(directory, manifest["version"])
        names = entities["names"] and NameList.deserialize(entities["names"])
        gazetteer = Gazetteer.load(directory / "gazetteer") if model.columns else None
        encoder_record = manifest.get("encoder")
        validate_field("having a projection", PROJECTION in model.parameters, bool(encoder_record))
        if encoder_name and not encoder_record:
            raise InputError(f"{directory} was trained with no encoder: omit --encoder")
        encoder = (
            TransformerEncoder.from_record(encoder_record, encoder_name) if encoder_record else None
        )
        metadata = manifest.get("about", {})
        rules = deserialize(SplitRules, manifest.get("cuts", {}))
        tokenizer = Tokenizer((), rules, **manifest.get("tokenizer", {"version": 1}))
        tagger = Tagger(
            model,
            gazetteer,
            metadata,
            entities["seen"],
            encoder,
            tokenizer,
            frozenset(entities["titles"]),
            names,
            directory.resolve(),
            checksum,
        )
        tagger.features([])  # fails now if the gazetteer lacks one of the model's columns
    _LOADED_TAGGERS[checksum] = tagger
    return tagger


def ensure_tagger(model: str | PathLike[str] | Tagger, encoder_name: str | None = None) -> Tagger:
    """Return `model` if it is a tagger, and otherwise load it."""
    return model if isinstance(model, Tagger) else load_tagger(Path(model), encoder_name)


@lru_cache(maxsize=MAX_UNPICKLED_TAGGERS)
def _unpickle_tagger(directory: Path, checksum: str, encoder_name: str | None) -> Tagger:
    directory = RECEIVED_MODELS.get(checksum, directory)
    tagger = _LOADED_TAGGERS.get(checksum) or load_tagger(directory, encoder_name)
    if tagger.checksum != checksum:
        raise InputError(f"{directory} has changed since the tagger was loaded from it")
    return tagger


def _reduce_tagger(tagger: Tagger) -> tuple[Any, ...]:
    """A worker process receives the path and loads the model once. A fork already has it."""
    if tagger.directory is None:
        raise TypeError("only a tagger that was loaded from a directory can be sent to a process")
    encoder_name = tagger.encoder and tagger.encoder.record["name"]
    return _unpickle_tagger, (tagger.directory, tagger.checksum, encoder_name)


copyreg.pickle(Tagger, _reduce_tagger)
