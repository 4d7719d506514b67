"""A run of `plus`, with the stages that `softgaz train` would plan for the same sentences."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from softgaz.annotation.active_learning import measure_uncertainty, select_most_useful
from softgaz.batches import Example
from softgaz.crf import Model
from softgaz.plus.settings import PlusSettings
from softgaz.resources.cldr import list_calendar_pairs, resolve_language_code
from softgaz.storage.schema import Record
from softgaz.trainers.base import load_base
from softgaz.trainers.plan import plan_stages
from softgaz.trainers.stages import FeaturizedCorpora, run_stages
from softgaz.training import EpochResult
from study.examples import ProgressCallback, RunData
from study.methods import ENCODERS, Method

ACTIVE_LEARNING_BATCH_SENTENCES = 50


def _count_tokens(pool: Sequence[Example], indices: Sequence[int]) -> int:
    return sum(len(pool[index].tokens) for index in indices)


def _truncate_to_budget(pool: Sequence[Example], indices: Sequence[int], budget: int) -> list[int]:
    """Return the longest prefix of `indices` whose examples have at most `budget` tokens."""
    token_counts = np.cumsum([len(pool[index].tokens) for index in indices])
    return list(indices[: int(np.searchsorted(token_counts, budget, "right"))])


def _list_unannotated(pool: Sequence[Example], annotated: Sequence[int]) -> list[int]:
    return sorted({*range(len(pool))} - {*annotated})


def _select_actively(
    pool: Sequence[Example], token_budget: int, train: Callable[[Sequence[int]], Model]
) -> list[int]:
    """Simulate rounds of `softgaz suggest` and retraining, until `token_budget` is spent."""
    annotated: list[int] = []
    while True:
        remaining = _list_unannotated(pool, annotated)
        uncertainties = measure_uncertainty(train(annotated), [pool[i] for i in remaining])
        selected = select_most_useful(uncertainties, ACTIVE_LEARNING_BATCH_SENTENCES)
        budget = token_budget - _count_tokens(pool, annotated)
        annotated += (added := _truncate_to_budget(pool, [remaining[i] for i in selected], budget))
        if len(added) < ACTIVE_LEARNING_BATCH_SENTENCES:
            return annotated


def _load_other_corpora(method: Method, data: RunData, seed: int) -> FeaturizedCorpora:
    """Return everything but the annotated and the raw sentences."""
    calendar = list_calendar_pairs(resolve_language_code(data.language_code) or "root")
    validation = () if method.is_new_language else data.validation
    corpora = FeaturizedCorpora(
        (), validation, data.columns, date_words=[p.title for p in calendar]
    )
    if method.trial == "with-masakhaner":
        from study.auxiliary_corpora import build_auxiliary_examples

        corpora = replace(corpora, auxiliary=build_auxiliary_examples(data, seed))
    return corpora


def train_plus(
    method: Method, settings: PlusSettings, data: RunData, report: ProgressCallback
) -> tuple[Model, list[EpochResult], Record]:
    """Return the model, its history, and further fields for the run's record.

    For a new language, the training sentences that are not annotated are its raw text.
    """
    encoder = (
        {"revision": ENCODERS[method.vectors][1], "checksum": None} if method.vectors else None
    )
    base = load_base(encoder).model if method.use_base else None
    pool, other_corpora = data.training, _load_other_corpora(method, data, settings.seed)

    def train(annotated: Sequence[int]) -> tuple[Model, list[EpochResult]]:
        corpora = replace(other_corpora, training=[pool[i] for i in annotated])
        if method.is_new_language:
            raw = [replace(pool[i], mentions=()) for i in _list_unannotated(pool, annotated)]
            corpora = replace(corpora, raw=raw)
        stages = plan_stages(settings, corpora, base)
        return run_stages(stages, base, lambda net, epoch: report(epoch, net.settings.epochs))

    indices = list(range(len(pool)))
    if method.sentence_count is not None:
        order = np.random.default_rng(settings.seed).permutation(indices)
        indices = order[: method.sentence_count].tolist()
    half_budget = _count_tokens(pool, indices) // 2
    if method.trial == "half":
        indices = _truncate_to_budget(pool, indices, half_budget)
    elif method.trial == "suggested":
        indices = _select_actively(pool, half_budget, lambda annotated: train(annotated)[0])
    record: Record = {"annotated": [len(indices), _count_tokens(pool, indices)]}
    if method.trial == "planted":
        from study.label_noise import count_detected_errors

        examples, indices = [pool[i] for i in indices], []
        record["planted"] = count_detected_errors(examples, data.columns, settings.seed)
    return *train(indices), record
