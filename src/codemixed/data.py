"""The public data: annotated tweets, monolingual text and transliteration pairs."""

import csv
import tomllib
from collections.abc import Iterator
from itertools import chain, filterfalse
from pathlib import Path

import regex

from softgaz.corpus import Sentence, decode_tags, deduplicate_sentences
from softgaz.formats.corpora.reader import open_token_table
from softgaz.formats.files import read_lines
from softgaz.formats.options import ReaderOptions
from softgaz.resources.download import RemoteFile, fetch_file
from softgaz.text.normalize import normalize_text

DEVANAGARI_LETTER, LATIN_LETTER = regex.compile(r"\p{Devanagari}"), regex.compile(r"\p{Latin}")
MIN_DEVANAGARI_RATIO = 4  # to Latin letters, in a Hindi comment


def _fetch_files(key: str, cache_directory: Path) -> list[Path]:
    sources = tomllib.loads(Path(__file__).with_name("sources.toml").read_text(encoding="utf-8"))
    return [fetch_file(RemoteFile(**source), cache_directory) for source in sources[key]]


def read_annotated_tweets(cache_directory: Path) -> list[list[Sentence]]:
    """Return GLUECoS's training, validation and test sets, without blank and duplicate tweets."""
    (path,), tweets, seen_keys = _fetch_files("tweets", cache_directory), {}, set[tuple[str, ...]]()
    for rows in open_token_table(path, ReaderOptions()).iter_sentences():
        if cells := [row.cells for row in rows if row.token]:
            ids, tokens, tags = zip(*cells, strict=True)
            tweets[ids[0].removeprefix("sent: ")] = Sentence(tokens, decode_tags(tags))
    splits = (map(str.strip, read_lines(path)) for path in _fetch_files("split", cache_directory))
    return [
        deduplicate_sentences((tweets[i] for i in ids if i in tweets), seen_keys) for ids in splits
    ]


def _iter_comments(key: str, cache_directory: Path) -> Iterator[str]:
    for path in _fetch_files(key, cache_directory):
        yield from (row[1] for row in csv.reader(read_lines(path)) if len(row) > 1)


def iter_english_text(cache_directory: Path) -> Iterator[str]:
    """Yield English tweets and comments."""
    yield from chain.from_iterable(map(read_lines, _fetch_files("english_lines", cache_directory)))
    yield from filterfalse(
        DEVANAGARI_LETTER.search, _iter_comments("english_comments", cache_directory)
    )


def iter_hindi_text(cache_directory: Path) -> Iterator[str]:
    """Yield Devanagari text. Romanized comments would make the vectors code-mixed."""
    for path in _fetch_files("hindi_words", cache_directory):
        for rows in open_token_table(path, ReaderOptions()).iter_sentences():
            yield " ".join(row.token or row.cells[0] for row in rows)
    for text in _iter_comments("hindi_comments", cache_directory):
        if len(DEVANAGARI_LETTER.findall(text)) > MIN_DEVANAGARI_RATIO * len(
            LATIN_LETTER.findall(text)
        ):
            yield text


def read_lexicon(cache_directory: Path) -> list[list[tuple[str, str]]]:
    """Return Dakshina's training, development and test pairs, as (Roman, Devanagari)."""
    splits = (
        [line.split("\t") for line in read_lines(p)]
        for p in _fetch_files("lexicon", cache_directory)
    )
    return [[(cells[1], normalize_text(cells[0])) for cells in split] for split in splits]
