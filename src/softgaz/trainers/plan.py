"""Planning the stages of training: auxiliary corpora, then self-training, then fine-tuning."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

from softgaz.batches import Example
from softgaz.corpus import STANDARD_TYPES, Sentence
from softgaz.crf import Model
from softgaz.inference.plus_model import PlusModel
from softgaz.plus.context_stats import has_capitalization
from softgaz.plus.featurizer import CorpusStats
from softgaz.plus.settings import PlusSettings
from softgaz.plus.word_stats import analyze_token
from softgaz.settings import RecipeSettings
from softgaz.storage.schema import Record
from softgaz.trainers.finetuning import (
    MIN_FULL_FINETUNE_SENTENCES,
    SENTENCE_PASS_BUDGET,
    plan_finetuning_stage,
)
from softgaz.trainers.pseudo_labels import sample_evenly_spaced
from softgaz.trainers.stages import AuxiliaryCorpus, FeaturizedCorpora, Stage, StageData
from softgaz.trainers.student import configure_student
from softgaz.trainers.type_selection import (
    canonicalize_types,
    complete_labels,
    resolve_types,
    restrict_types,
)

SELF_TRAINING_SENTENCES, SELF_TRAINING_ROUNDS = 2500, 4
MIN_DEV_ENTITIES = 100  # fewer would select an epoch at random, and mostly too early
MIN_WARM_AUXILIARY_EPOCHS, MIN_COLD_AUXILIARY_EPOCHS, MAX_AUXILIARY_EPOCHS = 2, 4, 12
OPEN_CORPUS_EPOCHS = 3
# What the other stages change in the settings.
AUXILIARY_SETTINGS: Record = {
    **{"batch_size": 32, "learning_rate": 0.006, "false_negative_cost": 1.0},
    **{"delexicalize_rate": 0.5, "lowercase_rate": 0, "mention_swap_rate": 0},
}
SELF_TRAINING_SETTINGS: Record = {
    **{"epochs": 1, "batch_size": 32, "learning_rate": 0.003},
    **{"sparse_feature_dropout": 0.5, "word_dropout": 0, "mention_swap_rate": 0},
}


def _plan_auxiliary_stage(
    settings: PlusSettings, corpora: FeaturizedCorpora, empty: StageData, min_epochs: int
) -> Stage:
    """Requested epochs apply to this stage if it is the only one, and otherwise limit it."""
    epochs = SENTENCE_PASS_BUDGET // sum(map(len, [corpora.open_corpus, *corpora.auxiliary]))
    max_epochs = MAX_AUXILIARY_EPOCHS if corpora.auxiliary else OPEN_CORPUS_EPOCHS
    epochs = min(max(epochs, min_epochs), max_epochs)
    if settings.epochs:
        has_later_stage = corpora.training or corpora.pseudo_labeled
        epochs = min(epochs, settings.epochs) if has_later_stage else settings.epochs
    settings = replace(settings, epochs=epochs, **AUXILIARY_SETTINGS)
    parts = enumerate(restrict_types(corpus, empty.types) for corpus in corpora.auxiliary)
    auxiliary = [
        AuxiliaryCorpus(p, CorpusStats.from_examples(p, empty.columns), i) for i, p in parts
    ]
    if corpora.open_corpus and empty.stats:
        own = restrict_types(corpora.open_corpus, empty.types)
        auxiliary.append(AuxiliaryCorpus(own, empty.stats, len(auxiliary)))
    examples = corpora.list_target_examples()
    words = {
        analyze_token(t).key for t in chain(*(e.tokens for e in examples), *corpora.extra_text)
    }
    return Stage(settings, replace(empty, auxiliary=auxiliary, target_words=words))


def _plan_transfer_stages(
    settings: PlusSettings,
    corpora: FeaturizedCorpora,
    initial: PlusModel | None,
    *,
    allow_self_training: bool,
) -> list[Stage]:
    examples = corpora.list_target_examples()
    annotated = [e.tokens for e in corpora.training]
    earlier = initial.featurizer.stats if initial else None
    stats = CorpusStats.from_examples(
        examples, corpora.columns, corpora.extra_text, annotated, earlier
    )
    empty = StageData((), (), corpora.columns, stats=stats)
    types, inherited_types, training = resolve_types(settings, corpora, empty, initial)
    date_words = corpora.date_words if canonicalize_types(types) <= set(STANDARD_TYPES) else ()
    empty, stages = replace(empty, types=types, non_entity_words=date_words), []

    if initial and corpora.open_corpus:
        completed = complete_labels(settings, corpora.open_corpus, empty, initial)
        corpora = replace(corpora, open_corpus=completed)
    if corpora.auxiliary or corpora.open_corpus:
        min_epochs = MIN_WARM_AUXILIARY_EPOCHS if initial else MIN_COLD_AUXILIARY_EPOCHS
        stages.append(_plan_auxiliary_stage(settings, corpora, empty, min_epochs))
    # Self-training helps only where capitals do not mark the names.
    can_self_train = allow_self_training and (initial or stages) and corpora.raw
    if can_self_train and needs_self_training(len(training), corpora.raw):
        sample = sample_evenly_spaced(corpora.raw, SELF_TRAINING_SENTENCES)
        stages.append(Stage(settings, empty))  # adapts the initial model to the new statistics
        stages += [
            Stage(replace(settings, **SELF_TRAINING_SETTINGS), empty, sample)
        ] * SELF_TRAINING_ROUNDS
    dev_entity_count = sum(len(example.mentions) for example in corpora.validation)
    selects_epoch = (training or corpora.pseudo_labeled) and dev_entity_count >= MIN_DEV_ENTITIES
    data = replace(
        empty,
        training=training,
        validation=corpora.validation if selects_epoch else (),
        pseudo_labeled=restrict_types(corpora.pseudo_labeled, types),
    )
    if not (initial or stages):
        return [Stage(configure_student(settings, data) if data.pseudo_labeled else settings, data)]
    return [
        *stages,
        plan_finetuning_stage(
            settings, corpora, data, initial, inherited_types, has_earlier_stage=bool(stages)
        ),
    ]


def needs_self_training(annotated_count: int, raw: Sequence[Example | Sentence]) -> bool:
    """Return whether a model with `annotated_count` sentences should self-train on `raw`."""
    return annotated_count < MIN_FULL_FINETUNE_SENTENCES and not has_capitalization(raw)


def plan_stages(
    settings: RecipeSettings,
    corpora: FeaturizedCorpora,
    initial: Model | None = None,
    *,
    allow_self_training: bool = True,
) -> list[Stage]:
    """Return the stages that train on `corpora`, starting from any `initial` model."""
    if not settings.supports_transfer:
        return [Stage(settings, StageData(corpora.training, corpora.validation, corpora.columns))]
    return _plan_transfer_stages(
        cast(PlusSettings, settings),
        corpora,
        cast(PlusModel | None, initial),
        allow_self_training=allow_self_training,
    )
