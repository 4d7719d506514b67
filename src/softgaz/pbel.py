"""Pivot-based entity linking (section 5.2): the KB's names nearest to a span under Charagram."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from softgaz.candidates import MAX_CANDIDATES, NO_ENTITY, Candidates, Retriever
from softgaz.charagram import Charagram, CharagramEncoder, train_charagram
from softgaz.index import IvfIndex
from softgaz.kb.entities import KB, NamePair, RetrieverSources
from softgaz.storage.arrays import validate_range
from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import read_json
from softgaz.text.normalize import normalize_text, transliterate_to_ascii
from softgaz.text.phonetic import MAX_NAME_LENGTH
from softgaz.utils.progress import iter_chunks

PIVOT_EXTRA_NEIGHBORS = 10  # beyond the 30, since pivoting indexes some entities twice
PROBE_COUNT = 64  # index cells per query
QUERY_BATCH_SIZE = 5000


class Pbel(Retriever):
    """The index has the KB's names and then the pivot's titles, whose entities `pivot` gives."""

    normalize = staticmethod(normalize_text)

    def __init__(
        self, kb: KB, encoder: CharagramEncoder, index: IvfIndex, pivot: Mapping[str, int]
    ) -> None:
        super().__init__(kb)
        self.encoder, self.index, self.pivot = encoder, index, pivot
        self.entity_by_row = np.array([*range(len(kb)), *pivot.values(), NO_ENTITY], np.int32)

    @classmethod
    def normalize_names(cls, names: Iterable[str]) -> list[str]:
        """Return `names` in the form that the encoders read."""
        return [cls.normalize(name[:MAX_NAME_LENGTH]) for name in names]

    @classmethod
    def train_encoders(cls, pairs: Sequence[NamePair], label: str = "charagram") -> Charagram:
        """Train Charagram on `pairs`."""
        titles = cls.normalize_names(pair.title for pair in pairs)
        english = cls.normalize_names(pair.english for pair in pairs)
        return train_charagram(list(zip(titles, english, strict=True)), label)

    @classmethod
    def index_kb(
        cls, kb: KB, model: Charagram, pivot: Sequence[NamePair] = (), label: str = ""
    ) -> Self:
        """Index `kb`, and the titles of `pivot` through the source encoder."""
        titles = {p.title: kb.by_name[p.english] for p in pivot if p.english in kb.by_name}
        parts = [
            (model.english, cls.normalize_names(kb.names)),
            (model.source, cls.normalize_names(titles)),
        ]
        retriever = cls(
            kb, model.source, IvfIndex.build(parts, label and f"{label}: indexing"), titles
        )
        retriever.report = model.report
        return retriever

    def _search_batch(self, spans: Sequence[str]) -> Candidates:
        k = MAX_CANDIDATES + (PIVOT_EXTRA_NEIGHBORS if self.pivot else 0)
        scores, rows = self.index.search(self.encoder(self.normalize_names(spans)), k, PROBE_COUNT)
        names = map(normalize_text, spans)
        exact = np.array(
            [self.kb.by_name.get(n, self.pivot.get(n, NO_ENTITY)) for n in names], np.int32
        )
        entities = np.column_stack([exact, self.entity_by_row[rows]])
        candidates = Candidates.from_sorted(entities, np.insert(scores, 0, 1, axis=1))
        candidates.is_confident[:] = exact != NO_ENTITY
        return candidates

    def search(self, spans: Sequence[str]) -> Candidates:
        """Rank by cosine. A case-sensitive match of a KB name or a pivot title scores 1."""
        return Candidates.concatenate(map(self._search_batch, iter_chunks(spans, QUERY_BATCH_SIZE)))

    def save(self, directory: Path) -> None:
        """Write the KB, the encoder, the index and `pivot.json` in `directory`."""
        for part in (self.kb, self.encoder, self.index):
            part.save(directory)
        write_json(directory / "pivot.json", {"entities": self.pivot})

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read what `save` wrote."""
        kb, encoder = KB.load(directory), CharagramEncoder.load(directory)
        pivot = read_json(directory / "pivot.json")["entities"]
        validate_range("pivot entities", list(pivot.values()), 0, len(kb))
        return cls(
            kb, encoder, IvfIndex.load(directory, len(kb) + len(pivot), len(encoder.bias)), pivot
        )


class PbelSupervised(Pbel):
    """Trained on the target language's name pairs."""

    @classmethod
    def build(cls, sources: RetrieverSources, label: str) -> Self:
        """Train on `sources.pairs`, or on the pivot's if there are none."""
        model = cls.train_encoders(sources.pairs or sources.pivot, label)
        return cls.index_kb(sources.kb, model, (), label)


class PbelZero(Pbel):
    """Trained on the pivot's name pairs, romanized, since the scripts may differ."""

    normalize = staticmethod(transliterate_to_ascii)

    @classmethod
    def build(cls, sources: RetrieverSources, label: str) -> Self:
        """Train on `sources.pivot`, or on the target language's pairs if there are none."""
        pivot = sources.pivot or sources.pairs
        return cls.index_kb(sources.kb, cls.train_encoders(pivot, label), pivot, label)
