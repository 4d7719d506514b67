"""Detecting the format of text to tag, and reading it as a stream of passages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from softgaz.formats.converters.registry import Layout
from softgaz.formats.corpora.character_spans import tokenize_export
from softgaz.formats.corpora.conll import read_conll
from softgaz.formats.corpora.reader import open_token_table, parse_annotated_records, read_records
from softgaz.formats.corpora.span_exports import SpanExport
from softgaz.formats.corpora.spreadsheet import read_spreadsheet
from softgaz.formats.corpora.token_table import TokenTable
from softgaz.formats.delimited import SNIFFED_LINES
from softgaz.formats.documents.corpus_passages import iter_corpus_passages
from softgaz.formats.documents.document_tables import Document, iter_documents, read_document_table
from softgaz.formats.files import TextFile, make_empty_error
from softgaz.formats.json_records import RecordStream
from softgaz.formats.options import ReaderOptions
from softgaz.text.chunking import DocumentChunk, iter_document_chunks
from softgaz.text.passages import FLUSH, Flush, Passage, RawPassage, iter_passages, split_lines
from softgaz.text.segmentation import split_on_whitespace
from softgaz.text.tokenizer import Tokenizer
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

INPUT_FORMATS = ("auto", "text", "tokens", "conll")
MAX_SENTENCE_ROWS = 100_000
# Zawgyi stores these two signs before their consonant, so they can start a word.
ZAWGYI_SEQUENCE, MIN_ZAWGYI_SEQUENCES = re.compile("[\u1031\u103b](?<![\u1000-\u109f].)"), 2

type _DocumentPassages = Iterable[RawPassage | Flush]


@dataclass(frozen=True)
class DocumentReader:
    """Files to tag, and how to read them."""

    files: Sequence[Path]
    input_format: str = "auto"
    options: ReaderOptions = field(default_factory=ReaderOptions)
    kept_columns: Sequence[str] = ()  # of documents, copied to the output
    unwrap: bool = True  # whether to join wrapped lines
    is_streaming: bool = False  # whether a pipe's writer may wait for the output
    max_sentence_rows: int = MAX_SENTENCE_ROWS
    skipped_files: set[Path] = field(default_factory=set)  # so far, under `drop_broken`

    @contextmanager
    def _skip_if_broken(self, path: Path) -> Iterator[None]:
        """An error in every file probably comes from an option, so the last one is raised."""
        try:
            yield
        except (InputError, OSError) as error:
            self.skipped_files.add(path)
            if not self.options.drop_broken or len(self.skipped_files) == len(self.files):
                raise
            logger.warning(f"skipping an unreadable file: {error}")

    def _detect_format(
        self, file: TextFile, tokenizer: Tokenizer
    ) -> TokenTable | RecordStream | None:
        """Return a corpus, a stream of documents, or None for running text."""
        options, may_be_corpus = self.options, not self.options.text_column
        if stream := read_records(file, options):
            parsed = may_be_corpus and parse_annotated_records(
                file.path, stream, options, require_tags=False
            )
            return (
                tokenize_export(parsed, tokenizer, options)
                if isinstance(parsed, SpanExport)
                else parsed or stream
            )
        if may_be_corpus and (table := read_spreadsheet(file, options)) and table.is_unambiguous:
            return table
        if stream := read_document_table(file, options.text_column):
            return stream
        table = read_conll(file, options, require_tags=False)
        return table if table.is_unambiguous or options.token_column or options.tag_column else None

    def _split_document(self, document: Document | Flush, path: Path) -> _DocumentPassages:
        if document is FLUSH:
            return [FLUSH]
        key, number, text, kept_columns = document
        if key is None:
            key = f"{path}:{number}" if len(self.files) > 1 else number
        return iter_passages(split_lines(text), key, kept_columns, unwrap=self.unwrap)

    def _read_documents(self, path: Path, tokenizer: Tokenizer) -> Iterable[_DocumentPassages]:
        if self.input_format == "conll":
            table = open_token_table(path, self.options, tokenizer, require_tags=False)
            return [iter_corpus_passages(table, self.options, self.max_sentence_rows)]
        file = TextFile(
            path,
            self.options.encoding,
            self.options.text_column,
            is_streaming=self.is_streaming,
            is_literal=self.input_format != "auto",
        )
        if (
            sum(map(len, map(ZAWGYI_SEQUENCE.findall, file.sample[:SNIFFED_LINES])))
            >= MIN_ZAWGYI_SEQUENCES
        ):
            logger.warning(f"{path} is Burmese in Zawgyi, which is not Unicode. Convert it first.")
        if file.is_blank and len(self.files) == 1:
            raise make_empty_error(path)
        is_detected = (
            self.input_format == "auto" and not file.is_blank and file.layout != Layout.PROSE
        )
        parsed = self._detect_format(file, tokenizer) if is_detected else None
        if isinstance(parsed, RecordStream):
            documents = iter_documents(path, parsed, self.options, self.kept_columns)
            return (self._split_document(document, path) for document in documents)
        if self.kept_columns and not file.is_blank:
            raise InputError(f"{path} is not a table of documents, so it has no column to keep")
        if parsed:
            logger.info(f"{path}: reading it as a corpus of tokens. For raw text, add --input text")
            return [iter_corpus_passages(parsed, self.options, self.max_sentence_rows)]
        unwrap = self.unwrap and self.input_format != "tokens"
        return [iter_passages(file.iter_lines(with_flushes=True), str(path), unwrap=unwrap)]

    def read_chunks(
        self, path: Path, tokenizer: Tokenizer, *, split_documents: bool = True
    ) -> Iterator[DocumentChunk | Flush]:
        """Yield the chunks of the file at `path`. `tokenizer` splits the texts of an export."""
        is_only_file = len(self.files) == 1
        with self._skip_if_broken(path):
            for passages in self._read_documents(path, tokenizer):
                yield from iter_document_chunks(
                    passages, path, is_only_file=is_only_file, split_documents=split_documents
                )

    def read_passages(self, tokenizer: Tokenizer | None = None) -> Iterator[Passage]:
        """Yield the tokenized passages of all files."""
        tokenizer = tokenizer or Tokenizer()
        split = split_on_whitespace if self.input_format == "tokens" else tokenizer
        for path in self.files:
            with self._skip_if_broken(path):
                passages = chain.from_iterable(self._read_documents(path, tokenizer))
                yield from (p.tokenize(split) for p in passages if p is not FLUSH)
