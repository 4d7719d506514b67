"""`softgaz suggest`: selecting the sentences to annotate next, from any amount of text."""

import hashlib
import heapq
from collections.abc import Container, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from softgaz.annotation.active_learning import (
    SentenceUncertainty,
    measure_uncertainty,
    select_most_useful,
)
from softgaz.annotation.exclusions import read_excluded_keys
from softgaz.api.arguments import AnyPath, get_path, parse_paths
from softgaz.api.in_memory import Inputs, accept_in_memory
from softgaz.api.tag import open_pipeline, write_labeling_config
from softgaz.corpus import MAX_SENTENCE_TOKENS
from softgaz.formats.file_discovery import discover_files, get_suffix
from softgaz.formats.output.writers import build_writer, iter_passage_records, resolve_output_format
from softgaz.pipeline.output_paths import check_not_input, is_stream
from softgaz.pipeline.outputs import open_text_output
from softgaz.pipeline.stages import Pipeline
from softgaz.storage.schema import Record
from softgaz.tagger import Tagger
from softgaz.text.chunking import DocumentChunk
from softgaz.text.normalize import make_dedup_key
from softgaz.text.passages import Passage
from softgaz.text.tokens import TokenList
from softgaz.utils.errors import InputError, reject_unused_options
from softgaz.utils.log import logger
from softgaz.utils.progress import iter_chunks

POOL_FACTOR = 20  # candidates that are kept for each requested sentence
MAX_POOL_SENTENCES = 40_000
PRUNING_FACTOR = 1.25  # how far the pool grows before it is pruned
MAX_SUGGESTIONS = 10_000
SCORED_BATCH_SENTENCES = 2000


class _Suggestion(NamedTuple):
    priority: float
    dedup_key: str
    uncertainty: SentenceUncertainty
    passage: Passage


def _extract_sentence(passage: Passage, tokens: TokenList) -> Passage:
    """Return the sentence `tokens` of `passage` as a passage, at its offset in the document."""
    if passage.rows is not None:
        return passage
    text = passage.text[tokens[0].start - passage.offset : tokens[-1].end - passage.offset]
    return replace(passage, text=text, offset=tokens[0].start, sentences=[tokens], line_end="\n")


@dataclass(frozen=True)
class _CandidateJob:
    """Returns a batch's best sentences, as the result of its first chunk."""

    tagger: Tagger
    pipeline: Pipeline
    excluded_keys: Container[str]
    max_count: int
    seed: int | None  # for a random sample

    def _draw_priority(self, key: str) -> float:
        data = f"{self.seed} {key}".encode(errors="replace")
        return int.from_bytes(hashlib.blake2b(data, digest_size=6).digest())

    def __call__(self, chunks: Sequence[DocumentChunk]) -> list[list[_Suggestion]]:
        by_key: dict[str, tuple[Passage, TokenList]] = {}
        for passage in self.pipeline.tokenize(chunks):
            for tokens in (s for s in passage.sentences if len(s) <= MAX_SENTENCE_TOKENS):
                if (
                    key := make_dedup_key([t.text for t in tokens])
                ) and key not in self.excluded_keys:
                    by_key.setdefault(key, (passage, tokens))
        sentences = [[token.text for token in tokens] for _, tokens in by_key.values()]
        if self.seed is None:
            batches = map(
                self.tagger.build_examples, iter_chunks(sentences, SCORED_BATCH_SENTENCES)
            )
            scored = [u for batch in batches for u in measure_uncertainty(self.tagger.model, batch)]
            priorities = [
                uncertainty.compute_gain({}) * uncertainty.weight for uncertainty in scored
            ]
        else:
            scored = [SentenceUncertainty({}, tokens) for tokens in sentences]
            priorities = list(map(self._draw_priority, by_key))
        best = heapq.nlargest(self.max_count, zip(priorities, by_key, scored, strict=True))
        suggestions = [_Suggestion(*row, _extract_sentence(*by_key[row[1]])) for row in best]
        return [suggestions, *([] for _ in chunks[1:])]


def _merge_best(groups: Iterable[list[_Suggestion]], max_count: int) -> list[_Suggestion]:
    best: dict[str, _Suggestion] = {}
    for suggestion in chain.from_iterable(groups):
        best.setdefault(suggestion.dedup_key, suggestion)
        if len(best) > PRUNING_FACTOR * max_count:
            best = {s.dedup_key: s for s in heapq.nlargest(max_count, best.values())}
    return heapq.nlargest(max_count, best.values())


def _check_replaceable(path: Path | None) -> None:
    if path and path.is_file() and path.stat().st_size and not is_stream(path):
        raise InputError(
            f"{path} already exists, and may hold your corrections. Choose another --out, or add "
            "--overwrite."
        )


@accept_in_memory("files", "exclude")
def suggest(
    model: AnyPath | Tagger,
    files: Inputs,
    *,
    count: int = 100,
    exclude: Inputs = None,
    random: bool = False,
    seed: int | None = None,
    out: AnyPath | None = None,
    format: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> list[Record]:
    """Select `count` sentences of `files`, and return them as the objects of `tag`'s JSON.

    The sentences in the files `exclude` are skipped. An `out` of "-" is standard output.
    """
    if not 0 < count <= MAX_SUGGESTIONS:
        raise InputError(f"count is {count:,}; expected from 1 to {MAX_SUGGESTIONS:,}")
    path = None if out == "-" else get_path(out)
    excluded_files = discover_files(parse_paths(exclude))
    is_json = path and get_suffix(path) == ".json"
    format_name = resolve_output_format(path, format or ("label-studio" if is_json else None))
    check_not_input(path, excluded_files)
    reject_unused_options({"--seed needs --random": seed is not None and not random})
    source, tagger, pipeline = open_pipeline(model, files, path, **options)
    if not overwrite:
        _check_replaceable(path)
    writer = build_writer(
        format_name, source.reader.kept_columns if out else (), whole_passages=True
    )
    with open_text_output(path) if out else nullcontext() as output:
        excluded_keys = read_excluded_keys(excluded_files, tagger.tokenizer, source.reader.options)
        if excluded_files:
            logger.info(f"excluding the sentences of {', '.join(map(str, parse_paths(exclude)))}")
        pool_size = count if random else min(POOL_FACTOR * count, MAX_POOL_SENTENCES)
        seed = 1 if random and seed is None else seed
        job = _CandidateJob(
            tagger, replace(pipeline, name_list=None), excluded_keys, pool_size, seed
        )
        if not (pool := _merge_best((group for _, group in source.map(job, tagger)), pool_size)):
            raise InputError("the text has no sentence that is not annotated already")
        if len(pool) < count:
            logger.info(f"the text has only {len(pool):,} sentence(s) to choose from")
        if not random:
            pool = [pool[i] for i in select_most_useful([s.uncertainty for s in pool], count)]
        tagged = pipeline(chunks := [DocumentChunk([s.passage], has_id=False) for s in pool])
        if output:
            output.write(writer.assemble(map(writer.format_chunk, chunks, tagged, strict=True)))
    if format_name == "label-studio":
        write_labeling_config(path, tagger.types, pipeline.name_list)
    records = (
        record for chunk in tagged for record in iter_passage_records(chunk, with_tokens=True)
    )
    return [record | {"entities": list(map(asdict, record["entities"]))} for record in records]
