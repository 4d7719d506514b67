"""A soft gazetteer: a retriever and an alias table over one KB, stored as one directory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

from softgaz.candidates import Candidates, Retriever
from softgaz.corpus import IndexedText, collect_sentences
from softgaz.features import FAMILIES, FeatureMatrix, compute_soft_features, get_family
from softgaz.kb.aliases import AliasTable
from softgaz.kb.entities import KB
from softgaz.linking.annotator import LinkAnnotator
from softgaz.linking.lexicon import Lexicon
from softgaz.migrations.gazetteer_v2 import Version2Retriever, derive_alias_table
from softgaz.registry import RETRIEVERS
from softgaz.retrieval.retriever import CalibratedRetriever
from softgaz.storage.manifest import (
    FORMAT_VERSIONS,
    read_manifest,
    wrap_load_errors,
    write_manifest,
)
from softgaz.storage.schema import Record


def _load_retriever(directory: Path, method: str, version: int) -> Retriever:
    if version == 1 and method != "wikimen":
        from softgaz.migrations.gazetteer_v1 import FaissRetriever

        return FaissRetriever(directory, method)
    retriever_class = resolve_name(RETRIEVERS[method])
    if (version, retriever_class) == (2, CalibratedRetriever):
        return Version2Retriever.load(directory)
    return cast(Retriever, retriever_class.load(directory))


@dataclass(frozen=True)
class Gazetteer:
    """Gives spans their candidates, tokens their features, and entities their links."""

    method: str  # a key of RETRIEVERS
    retriever: Retriever
    aliases: AliasTable | None = None  # absent before format 3
    metadata: Record = field(default_factory=dict)  # its language, and the sources of its data
    version: int = FORMAT_VERSIONS["gazetteer"]

    @property
    def kb(self) -> KB:
        """The entities that can be candidates."""
        return self.retriever.kb

    def search(self, spans: Sequence[str]) -> Candidates:
        """Return a row of candidates for each of the texts in `spans`."""
        return self.retriever.search(spans)

    def features(
        self,
        sentences: Iterable[Iterable[str]],
        label: str = "",
        columns: Sequence[str] | None = None,
    ) -> FeatureMatrix:
        """Return `columns`, or else all features, for tokenized `sentences`.

        A nonempty `label` shows progress.
        """
        return self.featurize_text(
            IndexedText.from_sentences(collect_sentences(sentences)), columns, label
        )

    def featurize_text(
        self, text: IndexedText, columns: Sequence[str] | None = None, label: str = ""
    ) -> FeatureMatrix:
        """Return `columns`, or else all features, for each token of `text`."""
        families = FAMILIES.keys() & set(map(get_family, columns or ())) or FAMILIES
        matrix = compute_soft_features(
            self.retriever.enumerate_spans(text), self.retriever, label, families
        )
        if word_features := self.retriever.compute_word_features(text.words):
            matrix = matrix.append_columns(*word_features, text.word_ids)
        return matrix if columns is None else matrix.select_columns(columns)

    def save(self, directory: Path) -> None:
        """Create `directory` and write the gazetteer in it."""
        directory.mkdir()
        self.retriever.save(directory)
        if self.aliases:
            self.aliases.save(directory)
        record = {"version": self.version, "method": self.method, "report": self.retriever.report}
        write_manifest(directory, "gazetteer", {**record, "about": self.metadata})

    @classmethod
    def load(cls, directory: Path) -> Gazetteer:
        """Read a gazetteer of any format version."""
        manifest = read_manifest(directory, "gazetteer")
        with wrap_load_errors(directory, "gazetteer"):
            retriever = _load_retriever(directory, manifest["method"], manifest["version"])
            retriever.report = manifest["report"]
            aliases = AliasTable.load(directory) if "links.npz" in manifest["files"] else None
        return cls(
            manifest["method"], retriever, aliases, manifest.get("about", {}), manifest["version"]
        )


def build_link_annotator(
    gazetteer: Gazetteer | None, lexicon: Lexicon | None = None
) -> LinkAnnotator:
    """Return the annotator that adds keys, and any `gazetteer`'s candidates and links."""
    if not gazetteer:
        return LinkAnnotator(None, None, lexicon)
    retriever, aliases = gazetteer.retriever, gazetteer.aliases
    if aliases is None and isinstance(retriever, CalibratedRetriever):
        aliases = derive_alias_table(retriever.search_keys)
    return LinkAnnotator(retriever, aliases, lexicon)
