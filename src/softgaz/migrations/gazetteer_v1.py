"""The retriever of a gazetteer of format 1."""

import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from softgaz.candidates import MAX_CANDIDATES, NO_ENTITY, Candidates, Retriever
from softgaz.charagram import CharagramEncoder
from softgaz.kb.entities import KB
from softgaz.pbel import PIVOT_EXTRA_NEIGHBORS
from softgaz.retrieval.name_parts import (
    CLASSIFIED_TABLES,
    NameParts,
    NgramTypeClassifier,
    WordTable,
)
from softgaz.storage.arrays import load_arrays
from softgaz.storage.manifest import read_json, read_manifest
from softgaz.storage.schema import validate_field
from softgaz.text.normalize import make_lookup_key, romanize
from softgaz.text.phonetic import MAX_NAME_LENGTH, merge_similar_sounds, romanize_alphanumerics
from softgaz.utils.errors import InputError, format_missing_extra
from softgaz.utils.indexing import Floats
from softgaz.utils.progress import iter_chunks

PROBE_COUNT, SHORTLIST_FACTOR, QUERY_BATCH_SIZE = 64, 3, 2000


def _make_phonetic_key(word: str) -> str:
    return merge_similar_sounds(romanize_alphanumerics(word[:MAX_NAME_LENGTH]))


def _load_name_parts(directory: Path, types: Sequence[str]) -> NameParts:
    words, arrays = read_json(directory / "lexicon.json"), load_arrays(directory / "lexicon.npz")
    tables = {name: WordTable.from_counts(words[name], arrays[name]) for name in words}
    classifiers = {
        n: NgramTypeClassifier(arrays[f"{n}.keys"], arrays[f"{n}.evidence"])
        for n in CLASSIFIED_TABLES
    }
    return NameParts(types, tables, classifiers)


class FaissRetriever(Retriever):
    """Raw cosines of lowercase names, through a faiss index."""

    def __init__(self, directory: Path, method: str) -> None:
        if not find_spec("faiss"):
            raise InputError(
                f"{directory} has format 1, whose index only faiss reads. A crafted index can "
                "corrupt memory, so open the directory only if it is your own. "
                + format_missing_extra("Opening it", "faiss")
            )
        import faiss

        super().__init__(KB.load(directory))
        self.directory, self.encoder = directory.resolve(), CharagramEncoder.load(directory)
        is_romanized = load_arrays(directory / "encoder.npz")["romanised"]
        self.normalize = romanize if is_romanized else make_lookup_key
        self.entities = np.load(directory / "entities.npy", allow_pickle=False)
        self.index = faiss.read_index(str(directory / "index.faiss"))
        expected_shape = (len(self.entities), len(self.encoder.bias))
        validate_field("the index's shape", (self.index.ntotal, self.index.d), expected_shape)
        if isinstance(self.index, faiss.IndexRefine):
            self.index.k_factor = SHORTLIST_FACTOR
            faiss.extract_index_ivf(self.index).nprobe = PROBE_COUNT
        self.parts = _load_name_parts(directory, self.kb.type_names) if method == "plus" else None

    def _search_batch(self, spans: Sequence[str]) -> Candidates:
        has_pivot = self.entities[-1] != len(self.entities) - 1
        vectors = self.encoder([self.normalize(span[:MAX_NAME_LENGTH]) for span in spans])
        scores, rows = self.index.search(
            vectors, MAX_CANDIDATES + (PIVOT_EXTRA_NEIGHBORS if has_pivot else 0)
        )
        return Candidates.from_sorted(np.where(rows < 0, NO_ENTITY, self.entities[rows]), scores)

    def search(self, spans: Sequence[str]) -> Candidates:
        """Rank by cosine."""
        return Candidates.concatenate(map(self._search_batch, iter_chunks(spans, QUERY_BATCH_SIZE)))

    def compute_word_features(self, words: Sequence[str]) -> tuple[Floats, list[str]] | None:
        """Return the name-part features, if the gazetteer has them."""
        if not self.parts:
            return None
        return self.parts.feature_cache(list(map(_make_phonetic_key, words))), self.parts.columns

    def save(self, directory: Path) -> None:
        """Copy the original files to `directory`."""
        for name in read_manifest(self.directory, "gazetteer")["files"]:
            shutil.copyfile(self.directory / name, directory / name)
