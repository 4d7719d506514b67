"""Detecting the format of annotated corpora and reading them, for every command."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from softgaz.corpus import MAX_CORPUS_TOKENS, Sentence
from softgaz.formats.converters.registry import Layout
from softgaz.formats.corpora.alignment import log_notes
from softgaz.formats.corpora.annotator_merge import filter_annotated_texts
from softgaz.formats.corpora.argilla import convert_argilla
from softgaz.formats.corpora.brat import find_text_path, read_brat
from softgaz.formats.corpora.character_spans import learn_split_rules, tokenize_export
from softgaz.formats.corpora.conll import read_conll
from softgaz.formats.corpora.inline_tags import read_inline_tags
from softgaz.formats.corpora.offsets import convert_offsets
from softgaz.formats.corpora.sentence_rows import read_sentence_rows
from softgaz.formats.corpora.span_exports import SpanExport, read_span_export
from softgaz.formats.corpora.spreadsheet import read_spreadsheet
from softgaz.formats.corpora.token_lists import read_token_lists
from softgaz.formats.corpora.token_table import GOLD_HEADERS, TokenTable
from softgaz.formats.corpora.validation import read_sentences
from softgaz.formats.corpora.webanno import read_webanno
from softgaz.formats.delimited import normalize_column_name
from softgaz.formats.file_discovery import discover_files, is_file
from softgaz.formats.files import TextFile, check_row_count, make_empty_error
from softgaz.formats.json_records import RecordStream, is_json, read_json_records
from softgaz.formats.options import ReaderOptions
from softgaz.text.passages import FLUSH
from softgaz.text.split_rules import SplitRules, is_character_level
from softgaz.text.tokenizer import KnownWords, Tokenizer
from softgaz.utils.errors import InputError

EXPORT_READERS = (read_brat, read_webanno, read_inline_tags)  # each gives None for other formats


def read_records(file: TextFile, options: ReaderOptions) -> RecordStream | None:
    """Return the records of JSON, or of a table whose cells are lists, or else None."""
    return read_json_records(file) if is_json(file) else read_sentence_rows(file, options)


def parse_annotated_records(
    path: Path, stream: RecordStream, options: ReaderOptions, *, require_tags: bool
) -> TokenTable | SpanExport | None:
    """Parse `stream` as token lists or as spans. Lists of tags take precedence."""
    records = (record for record in stream.records if record is not FLUSH)
    table = read_token_lists(path, stream.sample, records, options)
    gold_headers = {*GOLD_HEADERS, normalize_column_name(options.tag_column)}
    if table and gold_headers.intersection(table.column_names[1:]):
        return table
    if export := read_span_export(path, stream.sample, records, options, require_tags=require_tags):
        convert_offsets(export, options.offsets)
    return export or table


def _parse_corpus(
    path: Path, options: ReaderOptions, *, require_tags: bool
) -> TokenTable | SpanExport | None:
    """Return None if the file is blank."""
    if (file := TextFile(path, options.encoding)).is_blank:
        return None
    if file.layout == Layout.PROSE:
        raise InputError(f"{path} is a document with no annotations. Give such text as --raw.")
    for reader in EXPORT_READERS[: 1 if is_json(file) else None]:
        if export := reader(file, options):
            convert_offsets(export, "characters")
            return export
    if stream := read_records(file, options):
        stream = convert_argilla(stream) or stream
        if parsed := parse_annotated_records(path, stream, options, require_tags=require_tags):
            return parsed
        if any(record.get("predictions") for record in stream.sample):
            advice = "To use them as they are, add --tag-column predictions"
            raise InputError(f"{path} holds predictions that nobody has checked. {advice}")
        if all(record.get("answer") == "ignore" for record in stream.sample[:1] or [{}]):
            raise InputError(f"{path} has no annotated text. Suggestions are never read as gold.")
        raise InputError(
            f"{path}: expected objects with lists of `tokens` and `ner_tags`, or with a `text` and "
            f"its `spans`. Its keys are: {', '.join(next(iter(stream.sample), ['none']))}. "
            "Name lists of tokens and tags with --token-column and --tag-column."
        )
    if " ||| " in file.sample[0]:
        raise InputError(
            f"{path} looks like a link, KB or candidate file. A corpus has a token and its tag "
            "on each line, as in `Kigali B-LOC`, and a blank line after each sentence."
        )
    return read_spreadsheet(file, options) or read_conll(file, options, require_tags=require_tags)


def open_token_table(
    path: Path,
    options: ReaderOptions,
    tokenizer: Tokenizer | None = None,
    *,
    require_tags: bool = True,
) -> TokenTable:
    """Open the corpus at `path` as a table. `tokenizer` splits the texts of an export."""
    if (parsed := _parse_corpus(path, options, require_tags=require_tags)) is None:
        raise make_empty_error(path)
    if isinstance(parsed, SpanExport):
        return tokenize_export(parsed, tokenizer or Tokenizer(), options)
    return parsed


def _pair_brat_files(files: list[Path]) -> list[Path]:
    """A pair is read through its text, once, whichever of its files were named."""
    texts = {find_text_path(path): path for path in files if path.suffix == ".ann"}
    for text_path, path in texts.items():
        if not is_file(text_path):
            raise InputError(f"{path} is brat standoff, and needs its text in {text_path.name}")
    return [find_text_path(path) for path in files if path not in texts]


def read_corpora(
    paths: Iterable[Path],
    options: ReaderOptions,
    tokenizer: Tokenizer | None = None,
    *,
    adapt_tokenizer: bool = True,
) -> tuple[list[Sentence], Tokenizer]:
    """Return the sentences of files, directories and archives, and the tokenizer of the exports.

    With `adapt_tokenizer`, that is `tokenizer` extended by the words of the pretokenized files
    and by the annotators' splits.
    """
    files, tokenizer = _pair_brat_files(discover_files(paths)), tokenizer or Tokenizer()
    by_file, exports = dict[int, list[Sentence]](), dict[int, SpanExport]()
    for index, path in enumerate(files):
        check_row_count(path, MAX_CORPUS_TOKENS, "tokens")
        if isinstance(parsed := _parse_corpus(path, options, require_tags=True), SpanExport):
            exports[index] = parsed
        elif parsed:
            by_file[index] = read_sentences(parsed, options)
    filter_annotated_texts(list(exports.values()), options.empty_texts)
    if adapt_tokenizer:
        words = {token for sentence in chain(*by_file.values()) for token in sentence.tokens}
        rules = tokenizer.split_rules | SplitRules(is_character_level(words))
        known_words = KnownWords(words, tokenizer.known_words)
        tokenizer = replace(tokenizer, known_words=known_words, split_rules=rules)
        tokenizer = learn_split_rules(exports.values(), tokenizer)
    for index, export in exports.items():
        if export.texts:
            by_file[index] = read_sentences(tokenize_export(export, tokenizer, options), options)
        else:
            log_notes(export.path, export.notes)
    if files and not by_file:
        raise (
            InputError(f"{files[0]} has no annotated text")
            if exports
            else make_empty_error(files[0])
        )
    return [sentence for index in sorted(by_file) for sentence in by_file[index]], tokenizer


def read_corpus(path: Path, options: ReaderOptions | None = None) -> list[Sentence]:
    """Return the sentences at `path`."""
    return read_corpora([path], options or ReaderOptions())[0]
