"""Choosing a model's entity types from its corpora and its initial model."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain

from softgaz.batches import Example
from softgaz.corpus import STANDARD_TYPES, Mention, canonicalize_type
from softgaz.crf import predict_mentions
from softgaz.inference.plus_model import PlusModel
from softgaz.plus.settings import PlusSettings
from softgaz.trainers.stages import FeaturizedCorpora, StageData
from softgaz.trainers.warm_start import initialize_model
from softgaz.utils.errors import InputError
from softgaz.vocabulary import collect_entity_types

GENERIC_TYPES = {*STANDARD_TYPES, "DATE", "MISC"}
MIN_ENTITIES_TO_DROP_TYPE = 8  # that the initial model predicts, and the annotators never mark
MIN_ADDED_CONFIDENCE = 0.5


def canonicalize_types(types: Iterable[str]) -> set[str]:
    """Return `types` under their standard names."""
    return set(map(canonicalize_type, types))


def restrict_types(examples: Sequence[Example], types: Collection[str]) -> list[Example]:
    """Keep the mentions whose type is in `types` or is an alias of one, under that name."""
    names = {canonicalize_type(name): name for name in types} | {name: name for name in types}

    def restrict(mentions: Sequence[Mention]) -> list[Mention]:
        pairs = ((m, names.get(m.type) or names.get(canonicalize_type(m.type))) for m in mentions)
        return [replace(mention, type=name) for mention, name in pairs if name]

    return [replace(example, mentions=restrict(example.mentions)) for example in examples]


def _add_predictions(
    example: Example, predicted: Iterable[Mention], types: Collection[str]
) -> Example:
    added = (m for m in predicted if m.type in types and not m.find_overlapping(example.mentions))
    return replace(example, mentions=sorted([*example.mentions, *added], key=lambda m: m.start))


def complete_labels(
    settings: PlusSettings, examples: Sequence[Example], empty: StageData, initial: PlusModel
) -> list[Example]:
    """Add the confident mentions of `initial` that overlap none of a public corpus's own.

    Such a corpus may omit a whole class, as one that marks no countries does.
    """
    model = initialize_model(settings, replace(empty, types=initial.vocabulary.types), initial)
    return [
        _add_predictions(
            e, (m for m, p in found.items() if p >= MIN_ADDED_CONFIDENCE), STANDARD_TYPES
        )
        for e, found in zip(
            examples, predict_mentions(model, examples, with_confidence=True), strict=True
        )
    ]


def _select_types(
    corpora: FeaturizedCorpora, initial_types: Sequence[str], predicted_counts: Counter[str]
) -> tuple[list[str], list[str]]:
    """Return the types to predict, and those among them that the initial model must label.

    `predicted_counts` counts that model's entities in the annotated sentences.
    """

    def is_requested(name: str) -> bool:
        requested = corpora.requested_types
        return not requested or name in requested or canonicalize_type(name) in requested

    if not corpora.training:
        others = {
            m.type
            for e in chain(corpora.pseudo_labeled, corpora.open_corpus, *corpora.auxiliary)
            for m in e.mentions
        }
        new = sorted(
            t for t in others if canonicalize_type(t) not in canonicalize_types(initial_types)
        )
        return list(filter(is_requested, [*initial_types, *new])), []
    canonical = canonicalize_types(annotated := collect_entity_types(corpora.training))
    missing = [name for name in initial_types if canonicalize_type(name) not in canonical]
    if corpora.requested_types or corpora.keep_initial_types:
        missing = list(filter(is_requested, missing))
        return sorted([*annotated, *missing]), missing
    rare = [name for name in missing if predicted_counts[name] < MIN_ENTITIES_TO_DROP_TYPE]
    return sorted([*annotated, *rare] if canonical <= GENERIC_TYPES else annotated), []


def resolve_types(
    settings: PlusSettings, corpora: FeaturizedCorpora, empty: StageData, initial: PlusModel | None
) -> tuple[list[str], list[str], Sequence[Example]]:
    """Return `_select_types`, and the training examples with the initial model's labels added."""
    training, initial_types = corpora.training, initial.vocabulary.types if initial else ()
    annotated = canonicalize_types(m.type for example in training for m in example.mentions)
    predictions: list[dict[Mention, float]] = []
    if annotated and not annotated >= canonicalize_types(initial_types):
        model = initialize_model(
            settings, replace(empty, training=training, types=initial_types), initial
        )
        predictions = predict_mentions(model, training)
    types, inherited = _select_types(
        corpora, initial_types, Counter(m.type for m in chain(*predictions))
    )
    if not types:
        raise InputError(f"none of the training data has {', '.join(corpora.requested_types)}")
    if inherited:
        training = [
            _add_predictions(*pair, inherited) for pair in zip(training, predictions, strict=True)
        ]
    return types, inherited, training
