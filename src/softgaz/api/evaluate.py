"""`softgaz evaluate`: measuring a tagger on annotated sentences, alone or against another."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from softgaz.api.arguments import (
    AnyPath,
    Strings,
    get_path,
    parse_list,
    parse_paths,
    parse_reader_options,
    parse_types,
)
from softgaz.api.in_memory import Inputs, accept_in_memory
from softgaz.bootstrap import Estimate, estimate_percentages
from softgaz.corpus import Mention, Sentence, canonicalize_type, decode_tags, require_entities
from softgaz.formats.corpora.reader import read_corpora
from softgaz.formats.output.page import HTML_SUFFIXES
from softgaz.formats.output.report import format_evaluation_page
from softgaz.inference.overrides import NameList
from softgaz.model_io import ensure_tagger
from softgaz.pipeline.output_paths import check_not_input, check_suffix
from softgaz.pipeline.outputs import open_optional_output
from softgaz.score import (
    ERROR_KINDS,
    count_entities,
    iter_errors,
    score_mentions,
    warn_unpredicted_types,
)
from softgaz.storage.schema import Record
from softgaz.tagger import Tagger
from softgaz.text.hashing import hash_key
from softgaz.text.normalize import normalize_text
from softgaz.utils.errors import InputError, reject_unused_options
from softgaz.utils.log import logger
from softgaz.utils.progress import iter_chunks

METRICS = ("precision", "recall", "f1")
TAGGED_BATCH_SENTENCES = 2000


def _predict_sentences(
    tagger: Tagger,
    gold: Sequence[Sentence],
    types: Sequence[str],
    name_list: NameList | None = None,
) -> Iterator[Sentence]:
    """Tokens that only an annotator's split separates are joined, as they would be in raw text."""
    for batch in iter_chunks(gold, TAGGED_BATCH_SENTENCES, "tagging"):
        joined = (s.location.no_space_before if s.location else () for s in batch)
        bounds = [sorted({*range(len(s.tokens) + 1)}.difference(next(joined))) for s in batch]
        words = [
            ["".join(s.tokens[a:b]) for a, b in pairwise(i)]
            for s, i in zip(batch, bounds, strict=True)
        ]
        for sentence, indices, tags in zip(
            batch, bounds, tagger.tag(words, name_list), strict=True
        ):
            mentions = (
                Mention(indices[m.start], indices[m.end], m.type) for m in decode_tags(tags)
            )
            yield Sentence(sentence.tokens, tuple(mentions)).filter_types(types)


def _select_types(requested: Sequence[str], tagger: Tagger, other: Tagger | None) -> list[str]:
    """Return [] for all types. Two models are compared on the types that both keep."""
    types = list(requested or tagger.metadata.get("kept_types", []))
    if other is None:
        return types
    limits = [kept for model in (tagger, other) if (kept := model.metadata.get("kept_types"))]
    allowed = [set(map(canonicalize_type, kept)) for kept in limits]
    shared = [
        t
        for t in types or next(iter(limits), [])
        if all(canonicalize_type(t) in a for a in allowed)
    ]
    if limits and not shared:
        raise InputError("the two models keep no type in common, so they cannot be compared")
    if limits and any(
        set(t) != set(shared) for t in (types, *limits, other.metadata.get("kept_types", []))
    ):
        logger.info(f"comparing on {', '.join(shared)}, the types that both models keep")
    return shared


def _score_with_intervals(
    gold: Sequence[Sentence], predicted: Iterable[Sentence]
) -> tuple[Record, Estimate]:
    """Return the scores with their intervals, and the estimate of the overall F1."""
    mentions = [s.mentions for s in gold], [s.mentions for s in predicted]
    scores, (types, counts) = score_mentions(*mentions), count_entities(*mentions)
    correct, actual, expected = np.dstack([counts, counts.sum(axis=2)])  # by type, and then for all
    numerators = [correct, correct, 2 * correct]
    denominators = [actual, expected, actual + expected]
    estimates = estimate_percentages(np.hstack(numerators), np.hstack(denominators))
    for index, row in enumerate([*scores["types"].values(), scores]):
        intervals = (list(estimate.interval) for estimate in estimates[index :: len(types) + 1])
        row["intervals"] = dict(zip(METRICS, intervals, strict=True))
    return scores, estimates[-1]


def _analyze_errors(
    gold: Sequence[Sentence],
    predicted: Sequence[Sentence],
    types: Sequence[str],
    training_entities: Collection[int] | None,
) -> Record:
    """Return seen and unseen recall, error counts, and the confusion matrix over exact spans."""
    hits: dict[str, list[bool]] = {"seen": [], "unseen": []}
    error_counts = dict.fromkeys(ERROR_KINDS, 0)
    confusion = {name: dict.fromkeys([*types, "O"], 0) for name in [*types, "O"]}
    for expected, actual in zip(gold, predicted, strict=True):
        for m in expected.mentions:
            is_seen = hash_key(normalize_text(expected.get_text(m))) in (training_entities or ())
            hits["seen" if is_seen else "unseen"].append(replace(m, link=None) in actual.mentions)
        for error in iter_errors(expected.mentions, actual.mentions):
            error_counts[error.kind] += 1
        rows, columns = ({(m.start, m.end): m.type for m in s.mentions} for s in (expected, actual))
        for span in rows | columns:
            confusion[rows.get(span, "O")][columns.get(span, "O")] += 1
    recalls = {
        k: {"recall": 100 * sum(v) / max(len(v), 1), "correct": sum(v), "gold": len(v)}
        for k, v in hits.items()
    }
    analysis: Record = dict.fromkeys(hits) if training_entities is None else recalls
    return analysis | {"mistakes": error_counts, "confusion": confusion}


def score_dev_set(tagger: Tagger, dev: Sequence[Sentence]) -> Record:
    """Score `tagger` on `dev`, over the types that it keeps."""
    gold = [sentence.filter_types(tagger.metadata["kept_types"]) for sentence in dev]
    predicted = _predict_sentences(tagger, gold, tagger.metadata["kept_types"])
    return {"sentences": len(gold), **_score_with_intervals(gold, predicted)[0]}


@accept_in_memory("files")
def evaluate(
    model: AnyPath | Tagger,
    files: Inputs,
    *,
    against: AnyPath | Tagger | None = None,
    out: AnyPath | None = None,
    types: Strings = None,
    encoder: str | None = None,
    names: AnyPath | None = None,
    columns: Strings = None,
    **reader_options: Any,
) -> Record:
    """Score `model` on `files`, and compare it with `against`. `out` is a file for the report."""
    reject_unused_options({"--columns needs --names": columns and not names})
    paths, options = parse_paths(files), parse_reader_options(**reader_options)
    suffix = check_suffix(path := get_path(out), (".json", *HTML_SUFFIXES))
    if path:
        directories = (
            m.directory if isinstance(m, Tagger) else get_path(m) for m in (model, against)
        )
        check_not_input(path, [*paths, *directories, get_path(names)])
    with open_optional_output(path) as output:
        tagger, other = ensure_tagger(model, encoder), ensure_tagger(against) if against else None
        sentences, _ = read_corpora(paths, options, tagger.tokenizer, adapt_tokenizer=False)
        name_list = tagger.name_list(names, options.encoding, parse_list(columns))
        selected_types = _select_types(parse_types(types), tagger, other)
        gold = [sentence.filter_types(selected_types) for sentence in sentences]
        require_entities(gold, ", ".join(map(str, paths)))
        warn_unpredicted_types(gold, selected_types or tagger.types)
        predicted = list(_predict_sentences(tagger, gold, selected_types, name_list))
        scores, f1 = _score_with_intervals(gold, predicted)
        scores["sentences"] = len(gold)
        scores |= _analyze_errors(gold, predicted, list(scores["types"]), tagger.training_entities)
        if other:
            other_f1 = _score_with_intervals(gold, _predict_sentences(other, gold, selected_types))[
                1
            ]
            gain = f1 - other_f1
            scores["against"] = {
                "types": selected_types or list(scores["types"]),
                "f1": other_f1.value,
            }
            scores["against"] |= {
                "difference": gain.value,
                "interval": list(gain.interval),
                "p": gain.p_value,
            }
        if output and suffix == ".json":
            output.write([json.dumps(scores), "\n"])
        elif output:
            output.write(format_evaluation_page(scores, gold, predicted))
    return scores
