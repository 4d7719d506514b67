"""Fit the linker's weights on mentions with gold links, and rewrite `weights.json` in the package.

The file has a sentence to a line, as JSON: `document`, `tokens`, `ner_tags`, and `links` with an
English Wikipedia title at a mention's first token. docs/plus.md says where ours comes from.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from softgaz.api.gazetteer import build_gazetteer
from softgaz.corpus import Sentence, load_corpus
from softgaz.gazetteer import Gazetteer
from softgaz.kb.aliases import AliasTable
from softgaz.kb.entities import normalize_title
from softgaz.linking.alias_matching import LinkQuery
from softgaz.linking.annotator import list_top_candidates
from softgaz.linking.linker import (
    LINKER_WEIGHTS_PATH,
    Linker,
    LinkFeatures,
    compute_entry_logits,
)
from softgaz.storage.atomic import write_json
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.indexing import Mask

# A mention without a gold link may be NIL or merely unlabeled. Most such people are NIL.
UNLINKED_WEIGHTS = {"PER": 0.3, "ORG": 0.15, "LOC": 0.05}
L2_WEIGHT, PRIOR_L2_FACTOR = 0.3, 20
# The initial weights, and the center of the penalty. One language cannot determine these: in
# Latvian nearly every name is inflected, so an exact spelling would seem uninformative.
PRIOR_WEIGHTS = {"same_sounds": 1.0, "same_text": 1.5, "country_or_province": 1.0, "home": 2.0}
PRIOR_WEIGHTS |= {"country": 0.7, "other_is_exact": -2.5, "organization_acronym": 2.5}
PRIOR_WEIGHTS |= {"acronym": -1.9, "own_acronym": 0.1}  # Latvian's gold links omit most acronyms.
NEGATIVE_FEATURES = ("extra_letters", "lacking_letters", "other_word_count", "other_start")
MAX_NEGATIVE_WEIGHT = -0.3


def build_training_data(
    gazetteer: Gazetteer, sentences: Sequence[Sentence]
) -> tuple[LinkFeatures, Mask, NDArray[Any]]:
    """Return the distinct mentions' features, which rows are correct, and the mention weights."""
    counts = Counter((s.get_text(m), m.type, m.link) for s in sentences for m in s.mentions)
    rankings = list_top_candidates(gazetteer.search([text for text, _, _ in counts]), gazetteer.kb)
    aliases = cast(AliasTable, gazetteer.aliases)
    queries = [LinkQuery(*key[:2], ranking) for key, ranking in zip(counts, rankings, strict=True)]
    features = Linker(aliases).compute_features(queries)
    gold = np.array([normalize_title(link or "") for _, _, link in counts], object)
    titles = np.array(aliases.get_aliases(features.entries), object)
    weights = [n**0.5 if link else UNLINKED_WEIGHTS[name] for (_, name, link), n in counts.items()]
    return features, gold[features.query_indices] == titles, np.array(weights)


def fit_weights(
    features: LinkFeatures, is_correct: Mask, query_weights: NDArray[Any]
) -> dict[str, float]:
    """Maximize the penalized likelihood. A query without a correct row should get no link."""
    matrix = np.column_stack(list(features.values.values())).astype(float)
    queries, query_count = features.query_indices, len(query_weights)
    is_linkable = np.bincount(queries, is_correct, query_count) > 0
    prior = np.array([PRIOR_WEIGHTS.get(name, 0.0) for name in features.values])

    def compute_loss_and_gradient(weights: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        rows, logits = compute_entry_logits(
            features, dict(zip(features.values, weights, strict=True))
        )
        odds = np.bincount(rows, np.exp(logits), len(queries))
        p = odds / (1 + np.bincount(queries, odds)[queries])
        p_correct, p_any = (np.bincount(queries, x, query_count) for x in (p * is_correct, p))
        likelihood = np.maximum(np.where(is_linkable, p_correct, 1 - p_any), 1e-12)
        gradient = (query_weights[queries] * (p - (is_correct & (p > 0)))) @ matrix
        penalty = L2_WEIGHT * np.where(prior, PRIOR_L2_FACTOR, 1) * (weights - prior)
        loss = -query_weights @ np.log(likelihood) + penalty @ (weights - prior)
        return loss, gradient + 2 * penalty

    bounds = [
        (None, MAX_NEGATIVE_WEIGHT if n in NEGATIVE_FEATURES else None) for n in features.values
    ]
    result = minimize(compute_loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds)
    return dict(zip(features.values, result.x.round(3).tolist(), strict=True))


def main() -> None:
    """Fit the weights on the command line's file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--lang", required=True)
    arguments = parser.parse_args()
    data = build_training_data(build_gazetteer(lang=arguments.lang), load_corpus(arguments.file))
    write_json(LINKER_WEIGHTS_PATH, fit_weights(*data))


if __name__ == "__main__":
    with handle_cli_errors():
        main()
