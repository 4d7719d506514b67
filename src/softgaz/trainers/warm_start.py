"""Initializing a `plus` model: its vocabulary, and parameters that are random or inherited."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgaz.batches import Example
from softgaz.corpus import canonicalize_type
from softgaz.crf import LabelScheme
from softgaz.inference.parameters import (
    EMBEDDINGS,
    LINEAR_OFFSETS,
    LSTM_DIRECTIONS,
    PROJECTION,
    ParameterLayout,
)
from softgaz.inference.plus_model import PlusModel, build_featurizer
from softgaz.plus.feature_extraction import (
    BIAS_FEATURE,
    extract_features,
    hash_features,
    strip_name_prefix,
)
from softgaz.plus.featurizer import STAT_TABLES, CorpusStats
from softgaz.plus.settings import PlusSettings
from softgaz.plus.sparse_features import EXTRACTED_BATCH_WORDS, GENERAL_KINDS, PlusVocabulary
from softgaz.plus.whitening import fit_projection
from softgaz.storage.arrays import Parameters
from softgaz.text.hashing import hash_key
from softgaz.trainers.stages import StageData
from softgaz.utils.indexing import Floats, build_index, gather_rows, lookup_indices
from softgaz.utils.progress import iter_chunks
from softgaz.vocabulary import collect_entity_types, count_word_keys

MIN_FEATURE_COUNT = 2  # tokens of the training text
EMBEDDING_BOUND = 0.01
NON_ENTITY_LOGIT = 25.0  # outweighs a capital letter, but not a word inside a confident name


def _count_features(settings: PlusSettings, word_counts: Mapping[str, int]) -> Counter[str]:
    """Count the tokens that have each feature, in the order in which the words first have them."""
    counts = Counter[str]()
    for words in iter_chunks(list(word_counts), EXTRACTED_BATCH_WORDS):
        features = extract_features(words, transferable=settings.transferable_features)
        weights = np.array([word_counts[word] for word in words])[features.word_indices]
        totals = np.bincount(features.name_indices, weights).astype(int).tolist()
        for index in dict.fromkeys(features.name_indices.tolist()):
            counts[features.names[index]] += totals[index]
    return counts


def _list_non_entity_features(data: StageData, initial: PlusModel) -> list[int]:
    words = (word for word in data.non_entity_words if " " not in word)
    return sorted(
        set(hash_features([f"l{strip_name_prefix(w).lower()}" for w in words]).tolist())
        - {*initial.vocabulary.sparse_features}
    )


def _rank_borrowed_features(
    settings: PlusSettings, data: StageData, counts: Counter[str]
) -> list[str]:
    """Rank the features of auxiliary and pseudo-labeled text. `counts` is of the training text.

    General features come first, then those in the target language's text, then widespread ones.
    """
    corpora: dict[object, list[Example]] = {None: list(data.pseudo_labeled)}
    for corpus in data.auxiliary:
        corpora.setdefault(corpus.language, []).extend(corpus.examples)
    corpus_counts: Counter[str] = Counter()
    for examples in corpora.values():
        counts.update(features := _count_features(settings, count_word_keys(examples)))
        corpus_counts.update(features.keys())
    in_target = (
        _count_features(settings, dict.fromkeys(data.target_words, 1)) if data.auxiliary else ()
    )
    return sorted(
        (feature for feature in corpus_counts if counts[feature] >= MIN_FEATURE_COUNT),
        key=lambda f: (
            f[0] not in GENERAL_KINDS,
            f.lower() not in in_target,
            -corpus_counts[f],
            -counts[f],
        ),
    )


def _build_vocabulary(
    settings: PlusSettings, data: StageData, stats: CorpusStats, initial: PlusModel | None
) -> PlusVocabulary:
    word_counts = count_word_keys(data.training)
    counts = _count_features(settings, word_counts)
    features = [BIAS_FEATURE, *(f for f, count in counts.items() if count >= MIN_FEATURE_COUNT)]
    features += _rank_borrowed_features(settings, data, counts)[: settings.max_borrowed_features]
    feature_hashes, word_hashes = (
        set(hash_features(features).tolist()),
        set(map(hash_key, word_counts)),
    )
    if initial:
        feature_hashes.update(
            initial.vocabulary.sparse_features, _list_non_entity_features(data, initial)
        )
        word_hashes.update(initial.vocabulary.word_hashes)
    types = data.types or collect_entity_types(data.list_examples())
    tables = zip(STAT_TABLES, stats.tables, strict=True) if settings.transferable_features else ()
    stat_keys = {name: table.keys.tolist() for name, table in tables}
    # Sorting hides the order in which the text has them.
    return PlusVocabulary(sorted(word_hashes), types, (), sorted(feature_hashes), stat_keys)


def _draw_parameters(layout: ParameterLayout) -> dict[str, Floats]:
    """Matrices are Glorot uniform, and vectors are 0, except for a forget bias of 1."""
    rng, parameters = np.random.default_rng(layout.settings.seed), {}
    for name, shape in layout.iter_shapes():
        if len(shape) == 1:
            parameters[name] = np.full(shape, name.endswith("forget.bias"), np.float32)
        else:
            bound = EMBEDDING_BOUND if name == EMBEDDINGS else np.sqrt(6 / sum(shape))
            parameters[name] = rng.uniform(-bound, bound, shape).astype(np.float32)
    return parameters


def _remap_columns(
    array: Floats, new_names: Sequence[object], old_names: Sequence[object]
) -> Floats:
    """Arrange the columns of `array` by `new_names`, with zeros for those that are not old."""
    return gather_rows(array.T, lookup_indices(build_index(old_names), new_names)).T


def _map_labels(new: LabelScheme, old: LabelScheme) -> NDArray[np.float64]:
    """Return (new, old) weights: a label copies its equal, or else the mean over its prefix."""
    mapping = np.zeros((new.size, old.size))
    for row, name in zip(mapping, new.names, strict=True):
        same_prefix = [i for i, other in enumerate(old.names) if other[0] == name[0]]
        aliases = [
            i
            for i in same_prefix
            if canonicalize_type(old.names[i][2:]) == canonicalize_type(name[2:])
        ]
        sources = [old.index[name]] if name in old.index else aliases or same_prefix
        row[sources] = 1 / len(sources)
    return mapping


def _inherit_parameters(
    drawn: Parameters, layout: ParameterLayout, initial: PlusModel, data: StageData
) -> dict[str, Floats]:
    """Return parameters for `layout` that predict as `initial` does.

    New inputs have no effect yet, except for the non-entity words, which favor O.
    """
    old = initial.parameters
    old_layout = initial.layout
    mapping = _map_labels(layout.labels, initial.labels)
    values: dict[str, NDArray[Any]] = {name: old.get(name, array) for name, array in drawn.items()}

    def map_logits(array: Floats, block: str) -> Floats:
        hidden, logits = np.split(array, [old_layout.block_sizes[block]])
        return np.concatenate(
            [hidden, *(mapping @ part for part in np.split(logits, LINEAR_OFFSETS))]
        )

    features, old_features = layout.vocabulary.sparse_features, initial.vocabulary.sparse_features
    values[EMBEDDINGS] = _remap_columns(
        map_logits(old[EMBEDDINGS].T, EMBEDDINGS), features, old_features
    ).T
    non_entity_rows = lookup_indices(
        build_index(features), _list_non_entity_features(data, initial)
    )
    values[EMBEDDINGS][non_entity_rows, layout.block_sizes[EMBEDDINGS]] = NON_ENTITY_LOGIT
    for block in layout.input_sizes:
        if block in old_layout.input_sizes:
            values |= {
                name: map_logits(old[name], block) for name in (f"{block}.matrix", f"{block}.bias")
            }
        else:
            values[f"{block}.matrix"][layout.block_sizes[block] :] = 0
    if layout.dense_names and old_layout.dense_names:
        names = layout.dense_names, old_layout.dense_names
        values["features.matrix"] = _remap_columns(values["features.matrix"], *names)

    lstm_inputs = [
        [(b, i) for b, n in x.block_sizes.items() for i in range(n)] for x in (layout, old_layout)
    ]
    previous_mapping = np.pad(mapping, (0, 1))
    previous_mapping[-1, -1] = 1  # the start of the sentence
    for name in drawn:
        if name.startswith(LSTM_DIRECTIONS) and name.endswith(".matrix"):
            values[name] = _remap_columns(old[name], *lstm_inputs)
        elif name.startswith("output."):
            values[name] = mapping @ old[name]
        elif name.endswith(".transitions"):
            values[name] = (
                mapping @ old[name].reshape(initial.labels.size, -1) @ previous_mapping.T
            ).ravel()
    return {name: np.ascontiguousarray(array, np.float32) for name, array in values.items()}


def initialize_model(
    settings: PlusSettings, data: StageData, initial: PlusModel | None
) -> PlusModel:
    """Return an untrained model for `data`, with the architecture and weights of any `initial`."""
    settings = settings.resolve_epochs(len(data.training))
    settings = settings.copy_architecture(initial.settings) if initial else settings
    stats = data.stats or CorpusStats.from_examples(
        [*data.training, *data.pseudo_labeled], data.columns
    )
    vocabulary, fixed = _build_vocabulary(settings, data, stats, initial), {}
    if settings.transferable_features:
        fixed = {name: t.counts for name, t in zip(STAT_TABLES, stats.tables, strict=True)}
    if initial and PROJECTION in initial.parameters:
        fixed[PROJECTION] = initial.parameters[PROJECTION]
    elif (examples := data.list_examples()) and examples[0].vectors:
        fixed[PROJECTION] = fit_projection(examples, settings.whitened_size)
    layout = ParameterLayout(
        settings, vocabulary, build_featurizer(settings, vocabulary, data.columns, fixed)
    )
    parameters = _draw_parameters(layout)
    parameters = _inherit_parameters(parameters, layout, initial, data) if initial else parameters
    return PlusModel(settings, vocabulary, data.columns, fixed | parameters)
