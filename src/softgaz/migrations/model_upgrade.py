"""Upgrading the contents of a stored model to the current format."""

import math
from pathlib import Path

import numpy as np

from softgaz.plus.count_table import CountTable
from softgaz.plus.feature_extraction import hash_features
from softgaz.plus.featurizer import STAT_TABLES
from softgaz.plus.word_stats import count_spellings
from softgaz.storage.manifest import FIRST_HASHED_VERSION, read_json
from softgaz.storage.schema import Record
from softgaz.text.hashing import hash_key, hash_keys
from softgaz.utils.indexing import Floats
from softgaz.vocabulary import hash_characters


def _hash_stat_tables(vocabulary: Record, parameters: dict[str, Floats]) -> None:
    words, contexts = vocabulary["raw_words"], vocabulary["company"]
    tables = (
        CountTable.from_rows(hash_keys(words), parameters["facts"]),
        count_spellings(words, parameters["facts"][:, 0]),
        CountTable.from_rows(hash_keys(contexts), parameters["company"]),
    )
    vocabulary["statistics"] = {}
    for name, table in zip(STAT_TABLES, tables, strict=True):
        vocabulary["statistics"][name], parameters[name] = table.keys.tolist(), table.counts


def _hash_text(manifest: Record, vocabulary: Record, parameters: dict[str, Floats]) -> None:
    """Formats 1 to 3 store words, features and split rules as text."""
    words = vocabulary.pop("counts")
    vocabulary |= {"words": list(map(hash_key, words)), "characters": hash_characters(words)}
    if manifest["recipe"] == "plus":
        vocabulary["cues"] = hash_features(vocabulary["cues"]).tolist()
        if manifest["settings"]["universal"]:
            _hash_stat_tables(vocabulary, parameters)
        for key in ("raw_words", "company"):
            vocabulary.pop(key, None)
    if rules := manifest.get("cuts"):
        rules |= {key: list(map(hash_key, rules[key])) for key in ("prefixes", "suffixes")}
        rules["words"] = {str(hash_key(word)): offsets for word, offsets in rules["words"].items()}


def read_entities(directory: Path, version: int) -> Record:
    """Return a model's `titles`, its `names`, and its `seen` entities, which format 1 lacks."""
    record: Record = {"seen": None, "titles": (), "names": None}
    if version > 1:
        record |= read_json(directory / "entities.json")
        seen = record["seen"]
        record["seen"] = frozenset(map(hash_key, seen) if version < FIRST_HASHED_VERSION else seen)
    return record


def upgrade_model(manifest: Record, vocabulary: Record, parameters: dict[str, Floats]) -> None:
    """Modify the three parts of a model in place, according to the version in `manifest`."""
    version, recipe, settings = manifest["version"], manifest["recipe"], manifest["settings"]
    if version == 1 and recipe == "paper":  # BIOES labels, with transition scores alone
        settings["scheme"] = "BIOES"
        transition_count, input_size = parameters["crf.matrix"].shape
        for name in ("own", "end"):
            label_count = math.isqrt(transition_count)
            parameters[f"{name}.matrix"] = np.zeros((label_count, input_size), np.float32)
            parameters[f"{name}.bias"] = np.zeros(label_count, np.float32)
    if version in (1, 2) and recipe == "paper":
        settings["unknown_word"] = True
        vocabulary.pop("cues", None)
    if version in (1, 2) and recipe == "plus":
        settings["universal"] = False
    if recipe == "plus":
        settings.setdefault("lowercase_headlines", False)
    if encoder := manifest.get("encoder"):
        encoder.setdefault("spaced", False)
        encoder.setdefault("runtime", "torch")
    if version < FIRST_HASHED_VERSION:
        _hash_text(manifest, vocabulary, parameters)
