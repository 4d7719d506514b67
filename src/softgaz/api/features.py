"""`softgaz features`: writing a text's features, spans and candidates."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import cast

from softgaz.api.arguments import Strings, parse_list
from softgaz.candidates import Spans
from softgaz.corpus import MAX_CORPUS_TOKENS, MAX_SENTENCE_TOKENS, Sentences
from softgaz.features import save_features
from softgaz.formats.documents.reader import DocumentReader
from softgaz.formats.file_discovery import discover_files
from softgaz.formats.files import check_row_count, make_empty_error, make_limit_error
from softgaz.formats.names.candidate_lists import CandidateFile, format_candidates
from softgaz.formats.names.kb_files import read_kb
from softgaz.formats.options import ReaderOptions
from softgaz.gazetteer import Gazetteer
from softgaz.pipeline.output_paths import check_not_input
from softgaz.pipeline.outputs import write_output
from softgaz.registry import FAMILY_SETS
from softgaz.storage.atomic import lock_output
from softgaz.storage.manifest import read_record
from softgaz.utils.errors import InputError, reject_unused_options
from softgaz.utils.progress import iter_chunks

EXPORTED_BATCH_TOKENS = 30_000


@dataclass(frozen=True)
class FeatureExport:
    """The options of `softgaz features`, by their names."""

    file: Path
    input: str
    reader_options: ReaderOptions
    gazetteer: Path | None
    candidates: Path | None
    kb: Path | None
    columns: Strings
    families: str
    out: Path | None
    export_spans: Path | None
    export_candidates: Path | None

    def _check_options(self) -> None:
        reject_unused_options(
            {
                "--columns needs --kb": self.columns and not self.kb,
                "--families needs --out": self.families != "all" and not self.out,
            }
        )
        if not (self.out or self.export_spans or self.export_candidates):
            raise InputError("name an output: --out, --export-spans or --export-candidates")
        if self.kb and (self.gazetteer or not self.candidates):
            raise InputError("--kb goes with --candidates alone: a gazetteer has its own KB")
        if (self.out or self.export_candidates) and not (self.gazetteer or self.kb):
            raise InputError("give --gazetteer DIR, or --candidates FILE with --kb FILE")

    def _check_outputs(self) -> None:
        outputs = list(filter(None, (self.out, self.export_spans, self.export_candidates)))
        for path in outputs:
            check_not_input(path, [self.file, self.candidates, self.kb, self.gazetteer])
            if path.is_file() or not path.exists():
                with lock_output(path):  # rejects an unwritable path before the work
                    pass
        outputs += [record_path := self.out.with_suffix(".json")] if self.out else []
        if len(set(map(os.path.realpath, outputs))) < len(outputs):
            raise InputError("give each output a file of its own. FILE.npy also takes FILE.json")
        if self.out and self.out.suffix != ".npy":
            raise InputError(f"--out names a .npy file, as in {self.out.stem}.npy")
        try:
            if self.out and record_path.exists():
                read_record(record_path, "features")
        except InputError:
            advice = "Choose another --out."
            raise InputError(
                f"{self.out}'s column names would replace {record_path}. {advice}"
            ) from None

    def _read_sentences(self) -> list[list[str]]:
        files, sentences, token_count = discover_files([self.file]), [], 0
        reader = DocumentReader(
            files, self.input, self.reader_options, max_sentence_rows=MAX_SENTENCE_TOKENS
        )
        check_row_count(self.file, MAX_CORPUS_TOKENS, "tokens")
        for passage in reader.read_passages():
            sentences += [list(map(sys.intern, s.texts)) for s in passage.sentences]
            if (token_count := token_count + len(passage.tokens)) > MAX_CORPUS_TOKENS:
                raise make_limit_error(self.file, MAX_CORPUS_TOKENS, "tokens")
        if not sentences:
            raise make_empty_error(self.file)
        return sentences

    def _load_gazetteer(self, sentences: Sentences) -> Gazetteer:
        encoding = self.reader_options.encoding
        if not self.candidates:
            return Gazetteer.load(cast(Path, self.gazetteer))
        if self.kb:
            kb = read_kb(self.kb, encoding, parse_list(self.columns))
        else:
            kb = Gazetteer.load(cast(Path, self.gazetteer)).kb
        retriever = CandidateFile(self.candidates, kb, encoding)
        retriever.check_corpus(chain.from_iterable(_iter_new_spans(sentences, "")))
        return Gazetteer("candidates", retriever)

    def run(self) -> tuple[int, int] | None:
        """Write the outputs, and return the shape of the feature matrix, if there is one."""
        self._check_options()
        self._check_outputs()
        sentences, shape = self._read_sentences(), None
        if self.out or self.export_candidates:
            gazetteer = self._load_gazetteer(sentences)
        if self.out:
            matrices = map(gazetteer.features, _iter_batches(sentences, "features"))
            parts = (matrix.select_families(FAMILY_SETS[self.families]) for matrix in matrices)
            shape = sum(map(len, sentences)), len(save_features(parts, self.out, sentences))
        if self.export_candidates:
            batches = _iter_new_spans(sentences, "candidates")
            lines = (format_candidates(s, gazetteer.search(s), gazetteer.kb) for s in batches)
            write_output(self.export_candidates, lines)
        if self.export_spans:
            spans = chain.from_iterable(_iter_new_spans(sentences, "spans"))
            write_output(self.export_spans, (f"{text}\n" for text in spans if text))
        return shape


def _iter_batches(sentences: Sentences, label: str) -> Iterator[Sentences]:
    size = EXPORTED_BATCH_TOKENS * len(sentences) // sum(map(len, sentences)) + 1
    return iter_chunks(sentences, size, label)


def _iter_new_spans(sentences: Sentences, label: str) -> Iterator[list[str]]:
    seen: set[str] = set()
    for batch in _iter_batches(sentences, label):
        yield (
            new_texts := [text for text in Spans.from_sentences(batch).texts if text not in seen]
        )
        seen.update(new_texts)
