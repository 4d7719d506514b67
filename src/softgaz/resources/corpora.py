"""Public annotated corpora, by language."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from softgaz.corpus import STANDARD_TYPES, Sentence
from softgaz.formats.corpora.reader import read_corpora
from softgaz.formats.options import ReaderOptions
from softgaz.resources.cldr import get_language_name
from softgaz.resources.download import RemoteFile, fetch_file
from softgaz.utils.log import suppress_logs

MASAKHANER_NAME = "masakhaner"


@dataclass(frozen=True)
class PublicCorpus:
    """One table of `corpora.toml`."""

    language: str  # CLDR's code
    name: str
    credit: str
    licence: str
    files: Sequence[Sequence[str]]  # each one's path and checksum
    is_open: bool = False  # whether its licence allows any use
    is_in_base: bool = True  # if it is open
    wikipedia: bool = True
    types: Mapping[str, str] = field(default_factory=dict)  # standard names for its own
    reader_options: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name}'s {get_language_name(self.language)} ({self.credit}; {self.licence})"

    def read_sentences(self, cache_directory: Path) -> list[Sentence]:
        """Return the valid sentences, with PER, LOC, ORG and MasakhaNER's DATE."""
        paths = [fetch_file(RemoteFile(*file), cache_directory) for file in self.files]
        with suppress_logs():
            sentences, _ = read_corpora(
                paths, ReaderOptions(drop_broken=True, **self.reader_options)
            )
        return [
            s.rename_types(self.types).filter_types(STANDARD_TYPES) if self.is_open else s
            for s in sentences
        ]


@cache
def list_public_corpora() -> list[PublicCorpus]:
    """Return all the tables of `corpora.toml`."""
    text = Path(__file__).with_name("corpora.toml").read_text(encoding="utf-8")
    return [PublicCorpus(**table) for table in tomllib.loads(text)["corpora"]]


def load_public_corpora() -> dict[str, PublicCorpus]:
    """Return the corpus that `--with` takes for each language code: the last that is listed."""
    return {corpus.language: corpus for corpus in list_public_corpora()}


def find_open_corpus(language: str) -> PublicCorpus | None:
    """Return the corpus of `language` whose licence allows any use, if there is one."""
    return next((c for c in list_public_corpora() if c.is_open and c.language == language), None)


def list_base_corpora() -> list[PublicCorpus]:
    """Return the corpora on which the shipped weights are trained."""
    return [corpus for corpus in list_public_corpora() if corpus.is_open and corpus.is_in_base]


def list_masakhaner_corpora() -> list[PublicCorpus]:
    """Return the corpora of MasakhaNER."""
    return [c for c in list_public_corpora() if c.name.startswith("MasakhaNER")]
