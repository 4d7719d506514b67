"""Word, prefix and suffix vectors for English and Hindi, with the transliterator between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codemixed.transliterate import Transliterator
from softgaz.storage.arrays import load_arrays, save_arrays
from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import read_json, read_manifest, wrap_load_errors, write_manifest
from softgaz.storage.schema import Record
from softgaz.text.normalize import make_lookup_key
from softgaz.utils.indexing import Floats, build_index

AFFIX_LENGTH = 3  # letters
VECTOR_LANGUAGES = ("english", "hindi")
VECTOR_SIZES = {"words": 80, "prefixes": 20, "suffixes": 20}  # by unit
TABLE_NAMES = [f"{language}-{unit}" for language in VECTOR_LANGUAGES for unit in VECTOR_SIZES]


def extract_unit(word: str, unit: str) -> str:
    """Return `word`, its prefix or its suffix, as `unit` says."""
    return {"words": word, "prefixes": word[:AFFIX_LENGTH], "suffixes": word[-AFFIX_LENGTH:]}[unit]


@dataclass(frozen=True)
class EmbeddingTable:
    """`values` has a row for each of `items`."""

    items: Sequence[str]
    values: Floats

    @cached_property
    def index(self) -> dict[str, int]:
        """The row of each item."""
        return build_index(self.items)


@dataclass(frozen=True)
class Vectors:
    """The tables, by `TABLE_NAMES`, and the transliterator."""

    tables: Mapping[str, EmbeddingTable]
    transliterator: Transliterator

    def extract_items(self, tokens: Sequence[str]) -> dict[str, list[str]]:
        """Return each table's item for each of `tokens`. The Hindi ones are transliterated."""
        words, vocabulary = list(map(make_lookup_key, tokens)), self.tables["hindi-words"].index
        forms = {
            "english": words,
            "hindi": self.transliterator([w.lstrip("#@") or w for w in words], vocabulary),
        }
        return {
            f"{k}-{u}": [extract_unit(w, u) for w in forms[k]] for k in forms for u in VECTOR_SIZES
        }

    def save(self, directory: Path, format_name: str, record: Record, **arrays: Floats) -> None:
        """Create `directory` and write the vectors. A model adds its network's `arrays`."""
        directory.mkdir()
        items = {name: list(table.items) for name, table in self.tables.items()}
        write_json(directory / "items.json", {"chunks": self.transliterator.chunks, **items})
        save_arrays(directory / "transliterator.npz", self.transliterator.store.get_values())
        save_arrays(
            directory / "tables.npz", {n: t.values for n, t in self.tables.items()} | arrays
        )
        write_manifest(directory, format_name, record)

    @classmethod
    def load(
        cls, directory: Path, format_name: str = "vectors"
    ) -> tuple[Vectors, Record, dict[str, Floats]]:
        """Return the vectors, the manifest, and any other arrays."""
        manifest = read_manifest(directory, format_name)
        with wrap_load_errors(directory, format_name):
            items = read_json(directory / "items.json")
            transliterator = Transliterator(
                items["chunks"], load_arrays(directory / "transliterator.npz")
            )
            shapes = {name: f"f {name} {name}-width" for name in TABLE_NAMES}
            arrays = load_arrays(
                directory / "tables.npz", shapes, **{n: len(items[n]) for n in shapes}
            )
        tables = {
            name: EmbeddingTable(items[name], arrays.pop(name)) for name in items if name in shapes
        }
        return cls(tables, transliterator), manifest, arrays
