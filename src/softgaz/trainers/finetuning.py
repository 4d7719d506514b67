"""Planning the last stage of training: which parameters it updates, and for how long."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from softgaz.batches import Example
from softgaz.corpus import canonicalize_type
from softgaz.crf import label_examples
from softgaz.inference.plus_model import PlusModel
from softgaz.plus.settings import MAX_DEFAULT_EPOCHS, SMALL_CORPUS_SENTENCES, PlusSettings
from softgaz.storage.schema import Record
from softgaz.trainers.stages import FeaturizedCorpora, Stage, StageData
from softgaz.trainers.student import configure_student
from softgaz.trainers.type_selection import canonicalize_types, restrict_types
from softgaz.trainers.warm_start import initialize_model

MIN_FULL_FINETUNE_SENTENCES = 60  # fewer would damage the layers that all words share
# Of each unannotated type, that the initial model finds in the annotated sentences. With fewer,
# fine-tuning the shared layers would erase that type.
MIN_REHEARSED_MENTIONS = 150
MIN_RETRAINED_MENTIONS = 20  # of a known type, for its scores to be trained beside a new type's
MIN_MENTIONS_PER_SENTENCE = 0.25  # a sparser corpus would teach that names are O
REHEARSAL_RATIO = 1.0  # synthetic sentences per annotated one, in each epoch
FROZEN_STAGE_UPDATES, MIN_FROZEN_STAGE_EPOCHS = 300, 16
SENTENCE_PASS_BUDGET, SMALL_CORPUS_PASS_BUDGET = 40_000, 300  # sentences times epochs
MIN_FINETUNE_EPOCHS, MAX_FINETUNE_EPOCHS, MAX_SMALL_CORPUS_EPOCHS = 12, 24, 60
SMALL_CORPUS_BATCH_SIZE, FINETUNE_LEARNING_RATE = 8, 0.007
FROZEN_STAGE_SETTINGS: Record = {"learning_rate": 0.05, "false_negative_cost": 1.0}
EMBEDDINGS_ONLY_SETTINGS: Record = {"train_embeddings_only": True, "learning_rate": 0.02}


def configure_finetuning(
    settings: PlusSettings, sentence_count: int, *, has_encoder: bool = False
) -> PlusSettings:
    """Return the settings for fine-tuning on `sentence_count` sentences.

    Larger batches need more epochs, unless the model `has_encoder`.
    """
    is_small = sentence_count < SMALL_CORPUS_SENTENCES
    epochs = min(MAX_SMALL_CORPUS_EPOCHS, SMALL_CORPUS_PASS_BUDGET // max(sentence_count, 1))
    if not (is_small or has_encoder):
        epochs = min(MAX_FINETUNE_EPOCHS, SENTENCE_PASS_BUDGET // sentence_count)
    return replace(
        settings,
        epochs=settings.epochs or max(MIN_FINETUNE_EPOCHS, epochs),
        batch_size=SMALL_CORPUS_BATCH_SIZE if is_small else settings.batch_size,
        learning_rate=FINETUNE_LEARNING_RATE,
        false_negative_cost=settings.false_negative_cost / 2,
    )


def _add_rehearsal(
    settings: PlusSettings, data: StageData, rehearsal: Sequence[Example], initial: PlusModel
) -> Stage:
    """Return a stage that also trains on `rehearsal`, as `initial` labels it."""
    frozen = initialize_model(
        settings, replace(data, types=initial.vocabulary.types, training=()), initial
    )
    labeled = restrict_types(label_examples(frozen, rehearsal), data.types)
    return Stage(
        replace(settings, pseudo_label_ratio=REHEARSAL_RATIO), replace(data, pseudo_labeled=labeled)
    )


def _configure_frozen(
    settings: PlusSettings, sentence_count: int, trained_types: list[str]
) -> PlusSettings:
    """Return the settings that train only the scores of `trained_types`."""
    batch_size = configure_finetuning(settings, sentence_count).batch_size
    epochs = int(FROZEN_STAGE_UPDATES * batch_size / (sentence_count * (1 + REHEARSAL_RATIO)))
    epochs = settings.epochs or min(max(MIN_FROZEN_STAGE_EPOCHS, epochs), MAX_DEFAULT_EPOCHS)
    return replace(
        settings,
        trained_types=trained_types,
        epochs=epochs,
        batch_size=batch_size,
        **FROZEN_STAGE_SETTINGS,
    )


def plan_finetuning_stage(
    settings: PlusSettings,
    corpora: FeaturizedCorpora,
    data: StageData,
    initial: PlusModel | None,
    inherited_types: Collection[str],
    *,
    has_earlier_stage: bool,
) -> Stage:
    """Train only the parameters for which the annotated sentences have enough evidence."""
    if data.pseudo_labeled:
        return Stage(configure_student(settings, data), data)
    training, known_types = data.training, initial.vocabulary.types if initial else data.types
    known = canonicalize_types(known_types)
    counts = Counter(m.type for example in training for m in example.mentions)
    new_types = [name for name in data.types if canonicalize_type(name) not in known]
    old_types = [name for name in data.types if name not in new_types]
    is_rehearsed = bool(initial and corpora.rehearsal)
    protected = old_types if new_types and corpora.keep_initial_types else inherited_types
    if (
        initial
        and is_rehearsed
        and any(counts[name] < MIN_REHEARSED_MENTIONS for name in protected)
    ):
        annotated = [name for name in old_types if name not in inherited_types]
        retrained = [
            name for name in annotated if not new_types or counts[name] >= MIN_RETRAINED_MENTIONS
        ]
        settings = _configure_frozen(settings, len(training), new_types + retrained)
        return _add_rehearsal(settings, data, corpora.rehearsal, initial)
    has_encoder = bool(training and training[0].vectors)
    settings = configure_finetuning(settings, len(training), has_encoder=has_encoder)
    evidence = min(len(training), counts.total()) if corpora.keep_initial_types else len(training)
    if evidence >= MIN_FULL_FINETUNE_SENTENCES or (new_types and not has_earlier_stage):
        return Stage(settings, data)
    settings = replace(settings, **EMBEDDINGS_ONLY_SETTINGS)
    if initial and is_rehearsed and counts.total() < MIN_MENTIONS_PER_SENTENCE * len(training):
        return _add_rehearsal(settings, data, corpora.rehearsal, initial)
    return Stage(settings, data)
