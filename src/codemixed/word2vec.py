"""Training skip-gram vectors, and reading vectors in word2vec's file formats."""

import bz2
import gzip
import io
import lzma
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from codemixed.vectors import VECTOR_SIZES, EmbeddingTable, extract_unit
from softgaz.text.normalize import make_lookup_key
from softgaz.utils.errors import InputError, format_missing_extra
from softgaz.utils.indexing import Floats

MAX_ITEMS = 200_000  # rows of a table: the most frequent items, or the first of a file
MAX_DIMENSION = 10_000
MAX_WORD_BYTES = 10_000
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def train_skipgram(sentences: Sequence[Sequence[str]], unit: str) -> EmbeddingTable:
    """Train skip-gram vectors for the words, prefixes or suffixes (`unit`) of `sentences`.

    Without subwords, fastText's skip-gram is word2vec's. One thread makes it deterministic.
    """
    if not find_spec("fasttext"):
        raise InputError(format_missing_extra("training vectors", "codemixed"))
    import fasttext

    # fastText reads numeric ids, because it reserves the strings "</s>" and "__label__".
    ids: dict[str, int] = {}
    word_ids = {
        word: str(ids.setdefault(extract_unit(word, unit), len(ids)))
        for word in dict.fromkeys(chain.from_iterable(sentences))
    }
    if len(ids) == sum(map(len, sentences)):
        raise InputError("the text is too short for vectors: no word occurs twice")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "text")
        with path.open("w", encoding="ascii") as stream:
            stream.writelines(" ".join(map(word_ids.__getitem__, s)) + "\n" for s in sentences)
        model = fasttext.train_unsupervised(
            str(path),
            model="skipgram",
            dim=VECTOR_SIZES[unit],
            ws=5,
            minCount=2,
            # word2vec's defaults for the learning rate and the subsampling threshold
            lr=0.025,
            t=1e-3,
            minn=0,
            maxn=0,
            thread=1,
            verbose=0,
        )
    items, words = list(ids), model.words  # the words are sorted by frequency
    rows = [row for row, word in enumerate(words) if word != fasttext.EOS][:MAX_ITEMS]
    return EmbeddingTable([items[int(words[row])] for row in rows], model.get_input_matrix()[rows])


def _read_text_row(stream: io.BufferedReader, dimension: int) -> tuple[bytes, Floats]:
    word, *values = stream.readline().rstrip().split(b" ")
    return word, np.array(values, np.float32)


def _read_binary_row(stream: io.BufferedReader, dimension: int) -> tuple[bytes, Floats]:
    word = bytearray()
    while (byte := stream.read(1)) not in (b" ", b"") and len(word) < MAX_WORD_BYTES:
        word += byte
    return bytes(word).lstrip(b"\n"), np.frombuffer(stream.read(4 * dimension), "<f4")


def _iter_rows(path: Path) -> Iterator[tuple[str, Floats]]:
    read_row = _read_binary_row if ".bin" in path.suffixes else _read_text_row
    with OPENERS.get(path.suffix, open)(path, "rb") as stream:
        row_count, dimension = map(int, stream.readline(100).decode("utf-8-sig").split())
        if row_count < 1 or not 0 < dimension <= MAX_DIMENSION:
            raise ValueError(f"the header gives {row_count} rows of {dimension} values")
        for number in range(1, min(row_count, MAX_ITEMS) + 1):
            word, vector = read_row(stream, dimension)
            if len(vector) != dimension:
                raise ValueError(f"row {number} has {len(vector)} values; expected {dimension}")
            # word2vec truncates long words at a byte, which may be inside a character.
            yield word.decode(errors="replace"), vector


def read_word2vec(path: Path) -> EmbeddingTable:
    """Read word2vec's text format, or its binary format if the name of `path` has `.bin`.

    Of words that differ only in case, the first is kept.
    """
    vectors: dict[str, Floats] = {}
    try:
        for word, vector in _iter_rows(path):
            vectors.setdefault(make_lookup_key(word), vector)
    except (ValueError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"{path} is not in word2vec's format, which is UTF-8 with a line of `COUNT WIDTH` and "
            f"then a word and its values on each line: {error}"
        ) from None
    return EmbeddingTable(list(vectors), np.array(list(vectors.values())))
