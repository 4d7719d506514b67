"""Training a teacher that has an encoder, and labeling raw text with it for a student."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from softgaz.batches import INFERENCE_BATCH_TOKENS, Batch, Example
from softgaz.crf import CrfScores, LabelScheme, Model, label_examples
from softgaz.plus.context_stats import has_capitalization
from softgaz.plus.settings import SMALL_CORPUS_SENTENCES, PlusSettings
from softgaz.trainers.base import load_base
from softgaz.trainers.label_refinement import harmonize_labels
from softgaz.trainers.plan import plan_stages
from softgaz.trainers.pseudo_labels import sample_evenly_spaced
from softgaz.trainers.stages import FeaturizedCorpora, Stage, run_stages
from softgaz.trainers.student import configure_student
from softgaz.trainers.titles import learn_titles, strip_titles
from softgaz.training import EpochResult, Network
from softgaz.utils.log import logger

PLAIN_MODEL_WEIGHT = 0.3  # in text with capitals, where it helps if the encoder lacks the language
OUTSIDE_BONUS = 1.5  # offsets the false-negative cost of a teacher that has no annotations
SELF_TRAINING_SENTENCES, SELF_TRAINING_EPOCHS, SELF_TRAINING_LEARNING_RATE = 2500, 2, 0.004


@dataclass
class _Ensemble:
    """Implements `CrfScorer` as a weighted sum of models that have the same `labels`."""

    labels: LabelScheme
    weights: Mapping[Model, float]
    outside_bonus: float
    max_batch_tokens: int = INFERENCE_BATCH_TOKENS

    def compute_scores(self, batch: Batch) -> CrfScores:
        terms = [[w * x for x in model.compute_scores(batch)] for model, w in self.weights.items()]
        scores = CrfScores(*(np.sum(arrays, axis=0) for arrays in zip(*terms, strict=True)))
        scores.emissions[:, self.labels.index["O"]] += self.outside_bonus
        return scores


class TeacherOutput(NamedTuple):
    """The raw examples with the teacher's mentions, and the models that were trained on the way."""

    pseudo_labeled: list[Example]
    teacher: Model
    plain: Model | None
    titles: set[str]


def _refine_labels(examples: Sequence[Example], titles: set[str]) -> list[Example]:
    return harmonize_labels([strip_titles(example, titles) for example in examples])


def _log_epochs(name: str) -> Callable[[Network, EpochResult], None]:
    def log_epoch(network: Network, epoch: EpochResult) -> None:
        logger.info(f"{name}: {epoch.format_progress(network.settings.epochs)}")

    return log_epoch


def run_teacher(
    settings: PlusSettings, encoded: FeaturizedCorpora, plain: FeaturizedCorpora, initial: Model
) -> TeacherOutput:
    """Train a teacher on `encoded` from `initial`, and label that corpus's raw text.

    With few annotated sentences, a model of `plain` votes too, and the teacher then trains on the
    refined labels before it labels again.
    """
    settings = replace(settings, epochs=0)
    stages = plan_stages(settings, encoded, initial, allow_self_training=False)
    teacher, _ = run_stages(stages, initial, _log_epochs("teacher"))
    if len(encoded.training) >= SMALL_CORPUS_SENTENCES:
        return TeacherOutput(label_examples(teacher, encoded.raw), teacher, None, set())

    sample, weights = sample_evenly_spaced(encoded.raw, SELF_TRAINING_SENTENCES), {teacher: 1.0}
    base = load_base().model
    plain_stages = plan_stages(settings, plain, base, allow_self_training=False)
    plain_model, _ = run_stages(plain_stages, base, _log_epochs("student"))
    if has_capitalization(sample) and plain_model.labels.names == teacher.labels.names:
        weights = {teacher: 1 - PLAIN_MODEL_WEIGHT, plain_model: PLAIN_MODEL_WEIGHT}
    ensemble = _Ensemble(teacher.labels, weights, 0 if encoded.training else OUTSIDE_BONUS)
    titles = learn_titles(labeled := label_examples(ensemble, sample), encoded.training)
    labeled = _refine_labels(labeled, titles)

    data = replace(stages[-1].data, pseudo_labeled=labeled, validation=())
    settings = replace(
        configure_student(settings, data),
        epochs=SELF_TRAINING_EPOCHS,
        learning_rate=SELF_TRAINING_LEARNING_RATE,
    )
    teacher, _ = run_stages([Stage(settings, data)], teacher, _log_epochs("teacher"))
    titles = learn_titles(labeled := label_examples(teacher, encoded.raw), encoded.training)
    return TeacherOutput(_refine_labels(labeled, titles), teacher, plain_model, titles)
