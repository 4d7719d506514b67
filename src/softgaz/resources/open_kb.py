"""The open KB: public lists of English Wikipedia's people, places and organizations."""

import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from softgaz.formats.files import read_lines
from softgaz.formats.names.pairs import read_pairs
from softgaz.kb.entities import KB, KbEntry, normalize_english_title
from softgaz.resources.download import RemoteFile, fetch_file
from softgaz.storage.schema import Record

OPEN_KB_CREDIT = (
    "English Wikipedia's names, from kermitt2/grobid (Apache-2.0), sronen/pnlp-final-project "
    "and neulab/soft-gazetteers (none stated)"
)


@cache
def _load_catalog() -> Record:
    return tomllib.loads(Path(__file__).with_name("open_kb.toml").read_text(encoding="utf-8"))


def get_link_files() -> dict[str, RemoteFile]:
    """Return the paper's files of name pairs, by language."""
    return {f["language"]: RemoteFile(f["path"], f["checksum"]) for f in _load_catalog()["links"]}


def load_open_kb(cache_directory: Path, *, with_link_files: bool = True) -> KB:
    """Return the KB of the public lists, after the typed titles of the paper's link files."""

    def iter_entries() -> Iterator[KbEntry]:
        for remote in get_link_files().values() if with_link_files else ():
            pairs = read_pairs(fetch_file(remote, cache_directory))
            yield from (("", normalize_english_title(p.english), p.type) for p in pairs if p.type)
        for table in _load_catalog()["lists"]:
            lines = read_lines(
                fetch_file(RemoteFile(table["path"], table["checksum"]), cache_directory)
            )
            yield from (("", normalize_english_title(line), table["type"]) for line in lines)

    return KB.from_entries(iter_entries())
