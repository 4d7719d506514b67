"""Building the vectors: skip-gram on monolingual text, or tables that a user brings."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from codemixed.data import iter_english_text, iter_hindi_text, read_lexicon
from codemixed.transliterate import Transliterator
from codemixed.vectors import TABLE_NAMES, VECTOR_SIZES, Vectors
from codemixed.word2vec import read_word2vec, train_skipgram
from softgaz.corpus import Sentence
from softgaz.formats.files import read_lines
from softgaz.storage.schema import Record
from softgaz.text.normalize import make_lookup_key
from softgaz.text.segmentation import split_tokens
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

MAX_TEXT_TOKENS = 50_000_000  # of one language


def _split_words(text: str) -> list[str]:
    return [sys.intern(make_lookup_key(token.text)) for token in split_tokens(text)]


def prepare_text(lines: Iterable[str], annotated: Iterable[Sentence]) -> list[list[str]]:
    """Lowercase and tokenize `lines`, omitting those that equal an `annotated` tweet."""
    excluded = {"".join(_split_words(" ".join(tweet.tokens))) for tweet in annotated}
    sentences, token_count = [], 0
    for words in map(_split_words, lines):
        if words and "".join(words) not in excluded:
            sentences.append(words)
            if (token_count := token_count + len(words)) > MAX_TEXT_TOKENS:
                raise InputError(
                    f"the text has over {MAX_TEXT_TOKENS:,} tokens. Train word2vec on it yourself, "
                    "and pass the result as --english-words or the like."
                )
    return sentences


def build_vectors(
    cache_directory: Path,
    text_files: Mapping[str, Sequence[Path]],
    vector_files: Mapping[str, Path],
    annotated: Sequence[Sentence],
    encoding: str = "utf-8",
) -> tuple[Vectors, Record]:
    """Read `vector_files`, and train the other tables on `text_files` or else on public text."""
    tables = {name: read_word2vec(path) for name, path in vector_files.items()}
    report = dict[str, float]()
    for language, iter_public in (("english", iter_english_text), ("hindi", iter_hindi_text)):
        if units := [unit for unit in VECTOR_SIZES if f"{language}-{unit}" not in tables]:
            paths = text_files.get(language, ())
            lines = (line for path in paths for line in read_lines(path, encoding))
            sentences = prepare_text(lines if paths else iter_public(cache_directory), annotated)
            report[f"{language}_tokens"] = sum(map(len, sentences))
        for unit in units:
            logger.info(f"skip-gram: {language} {unit}")
            tables[f"{language}-{unit}"] = train_skipgram(sentences, unit)
    training, development, test = read_lexicon(cache_directory)
    transliterator = Transliterator.train(training)
    for split, pairs in (("development", development), ("test", test)):
        accuracy = transliterator.measure_accuracy(pairs, tables["hindi-words"].index)
        report[f"exact_match_{split}"] = round(accuracy, 2)
    logger.info(f"transliterator: {report['exact_match_test']}% of Dakshina's test pairs are exact")
    return Vectors({name: tables[name] for name in TABLE_NAMES}, transliterator), report
