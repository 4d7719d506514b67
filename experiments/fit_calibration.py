"""Fit the network that turns the calibrated retriever's candidate features into a probability.

No corpus has entity links, so a candidate is a positive if its span lies within a mention of its
type, and no other candidate of that type is clearly closer. It is fitted on the open corpora, and
rewrites `src/softgaz/retrieval/calibration.json`. It stores their gazetteers for `train_base.py`.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from sklearn.neural_network import MLPClassifier

from softgaz.candidates import iter_spans
from softgaz.corpus import Sentence
from softgaz.gazetteer import Gazetteer
from softgaz.resources.corpora import list_base_corpora
from softgaz.retrieval.calibration import CALIBRATION_PATH, Calibration
from softgaz.retrieval.retriever import CalibratedRetriever
from softgaz.storage.atomic import write_atomically
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.indexing import Floats
from softgaz.utils.log import logger
from study.base_corpora import (
    BASE_GAZETTEERS,
    build_base_retriever,
    sample_corpus,
)
from study.languages import ROOT

TOKENS_PER_CORPUS = 25_000
HIDDEN_SIZE = 32
SIMILARITY_MARGIN = 0.05
SCALE_SMOOTHING = 0.05

type SpanTypeCounts = Mapping[str, Counter[str]]  # by span key; the type "" is outside any mention
type WeightedRows = tuple[Floats, Floats, Floats]  # features, and weights as positive and negative


def count_span_types(
    retriever: CalibratedRetriever, sentences: Iterable[Sentence]
) -> SpanTypeCounts:
    """Count how often each span key lies within a mention of each type."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        spans = list(iter_spans(sentence.tokens))
        keys = retriever.make_span_keys(text for _, _, text in spans)
        for (start, length, _), key in zip(spans, keys, strict=True):
            types = (m.type for m in sentence.mentions if m.start <= start <= m.end - length)
            counts[key][next(types, "")] += 1
    counts.pop("", None)
    return counts


def label_candidates(
    retriever: CalibratedRetriever, counts: SpanTypeCounts, keys: Sequence[str]
) -> WeightedRows:
    """Weight a span by the square root of its count, and its nearest candidates most."""
    matches, kb = retriever.find_matches(keys), retriever.kb
    entities = retriever.search_keys.entities[matches.key_rows]
    rows = zip((counts[keys[index]] for index in matches.query_indices), entities, strict=True)
    positives, totals = np.array([(c[kb.get_type(e) or ""], c.total()) for c, e in rows]).T
    groups = matches.query_indices * len(kb.type_names) + kb.types[entities]
    best_similarities = np.zeros(groups.max() + 1)
    np.maximum.at(best_similarities, groups, matches.mean_similarity)
    positives *= matches.mean_similarity >= best_similarities[groups] - SIMILARITY_MARGIN
    weights = 1 / np.sqrt(totals * (1 + matches.ranks))
    return matches.values, positives * weights, (totals - positives) * weights


def fit_classifier(parts: Sequence[WeightedRows]) -> Calibration:
    """Fit a network on standardized features, and fold the standardization into its weights."""
    features, positive_weights, negative_weights = map(np.concatenate, zip(*parts, strict=True))
    weights = np.append(positive_weights, negative_weights)
    rows = np.flatnonzero(weights)
    means, scales = features.mean(axis=0), features.std(axis=0) + SCALE_SMOOTHING
    classifier = MLPClassifier(
        (HIDDEN_SIZE,),
        alpha=0.01,
        batch_size=512,
        learning_rate_init=0.002,
        tol=0.002,
        n_iter_no_change=6,
        random_state=1,
    )
    standardized = (features[rows % len(features)] - means) / scales
    classifier.fit(standardized, rows < len(features), weights[rows])
    (hidden, output), (hidden_bias, output_bias) = classifier.coefs_, classifier.intercepts_
    hidden = hidden / scales[:, None]
    return Calibration(hidden, hidden_bias - means @ hidden, output[:, 0], output_bias)


def fit_calibration(data: Sequence[tuple[CalibratedRetriever, SpanTypeCounts]]) -> Calibration:
    """Fit on single words first, since their scores decide which longer spans are searched."""
    parts = [
        label_candidates(retriever, counts, [key for key in counts if " " not in key])
        for retriever, counts in data
    ]
    word_calibration = fit_classifier(parts)
    for retriever, counts in data:
        retriever.set_calibration(word_calibration)
        phrases = retriever.filter_phrases([key for key in counts if " " in key])
        parts.append(label_candidates(retriever, counts, phrases))
    return fit_classifier(parts)


def main() -> None:
    """Rewrite the calibration, and store the gazetteers that use it."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    corpora = list_base_corpora()
    retrievers = list(map(build_base_retriever, corpora))
    data = [
        (retriever, count_span_types(retriever, sample_corpus(corpus, TOKENS_PER_CORPUS)))
        for corpus, retriever in zip(corpora, retrievers, strict=True)
    ]
    fit_calibration(data).save(CALIBRATION_PATH)
    for corpus, retriever in zip(corpora, retrievers, strict=True):
        retriever.set_calibration(Calibration.load(CALIBRATION_PATH))
        with write_atomically(BASE_GAZETTEERS / corpus.language) as directory:
            Gazetteer("plus", retriever).save(directory)
    logger.info(f"wrote {CALIBRATION_PATH.relative_to(ROOT)}")


if __name__ == "__main__":
    with handle_cli_errors():
        main()
