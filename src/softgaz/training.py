"""Training any network (section 4): the update loop, early stopping and checkpoint selection."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from softgaz.backend import Expression, ParameterStore, clear_memory
from softgaz.batches import TrainingData
from softgaz.crf import CrfScorer, Model, predict_mentions
from softgaz.score import score_mentions
from softgaz.settings import RecipeSettings, StoppingRule
from softgaz.storage.schema import stored_as
from softgaz.utils.errors import InputError
from softgaz.utils.locks import GLOBAL_LOCK
from softgaz.utils.memory import freeze_heap

CHECKPOINT_INTERVAL_SECONDS = 20  # when there is no validation set
PERFECT_F1 = 100


class LossReport(NamedTuple):
    """What the update loop yields at each validation point."""

    loss: float  # the mean over the epoch's batches so far
    ends_epoch: bool


class Network(CrfScorer, Protocol):
    """A recipe's trainable network. Its class also has `from_training_data`, which builds one."""

    store: ParameterStore

    @property
    def settings(self) -> RecipeSettings:
        """The hyperparameters."""

    def train_epochs(self, data: Any) -> Iterator[LossReport]:
        """Update the parameters on `data`, yielding at each validation point."""

    def export_model(self) -> Model:
        """Return the model of the last checkpoint."""


@dataclass(frozen=True)
class EpochResult:
    """The outcome of one epoch."""

    number: int = stored_as("number")
    loss: float = stored_as("loss")
    f1: float | None = stored_as("f1")  # its best, if there is a validation set
    is_checkpoint: bool = stored_as("best")  # whether its weights are now the stored ones
    elapsed_seconds: float = stored_as("seconds")  # since training started

    def format_progress(self, max_epochs: int) -> str:
        """Return a line for the training log."""
        seconds = round(self.elapsed_seconds / self.number * (max_epochs - self.number))
        score = "" if self.f1 is None else f"  validation F1 {self.f1:5.2f}"
        return (
            f"epoch {self.number:2}/{max_epochs}  loss {self.loss:7.3f}{score}"
            f"{'*' if self.is_checkpoint else ' '}  at most {seconds // 60}:{seconds % 60:02} left"
        )


type EpochCallback = Callable[[EpochResult], None]


def _apply_update(optimizer: Any, loss: Expression) -> float:
    try:
        if math.isfinite(value := loss.value()):
            loss.backward()
            optimizer.update()
            return float(value)
    except RuntimeError as error:
        if "Magnitude of gradient is bad" not in str(error):
            raise
    clear_memory()
    raise InputError(
        "training has diverged: the loss or its gradient is not finite. Try another seed, and "
        "check any features or vectors of your own for infinite values."
    )


def run_epochs[B](
    optimizer: Any,
    epoch_count: int,
    make_batches: Callable[[], Sequence[B]],
    compute_loss: Callable[[B], Expression],
    get_learning_rate: Callable[[float], float],
    reports_per_epoch: int = 1,
) -> Iterator[LossReport]:
    """Update on every batch of every epoch. `get_learning_rate` takes the fractional epoch."""
    for epoch in range(epoch_count):
        batches, total_loss = make_batches(), 0.0
        for step, batch in enumerate(batches, 1):
            optimizer.learning_rate = get_learning_rate(epoch + (step - 1) / len(batches))
            with GLOBAL_LOCK:
                total_loss += _apply_update(optimizer, compute_loss(batch))
            if step * reports_per_epoch % len(batches) < reports_per_epoch:
                yield LossReport(total_loss / step, step == len(batches))


@freeze_heap()
def train_with_early_stopping(
    store: ParameterStore,
    reports: Iterator[LossReport],
    validate: Callable[[], float],
    rule: StoppingRule,
    on_epoch: EpochCallback,
) -> list[EpochResult]:
    """Validate at each of `reports` until `rule` stops training, and restore the best weights."""
    start_time, history = time.perf_counter(), list[EpochResult]()
    best_f1, best_epoch, epoch_scores = 0.0, 0, []
    for loss, ends_epoch in reports:
        epoch = len(history) + 1
        epoch_scores.append(f1 := validate())
        if f1 > best_f1 or best_f1 == 0 or best_epoch <= rule.burn_in_epochs:
            best_f1, best_epoch = f1, epoch
            store.save_checkpoint()
        if ends_epoch:
            seconds = time.perf_counter() - start_time
            history.append(
                EpochResult(epoch, loss, max(epoch_scores), best_epoch == epoch, seconds)
            )
            on_epoch(history[-1])
            epoch_scores = []
            if epoch - best_epoch >= rule.max_stale_epochs or best_f1 == PERFECT_F1:
                break
            if rule.rewind_after is not None and epoch - best_epoch > rule.rewind_after:
                store.restore_checkpoint()
    store.restore_checkpoint()
    return history


@freeze_heap()
def train_to_last_epoch(
    store: ParameterStore, reports: Iterator[LossReport], on_epoch: EpochCallback
) -> list[EpochResult]:
    """Train through all `reports`, with periodic checkpoints and a final one."""
    start_time, checkpoint_seconds, history = time.perf_counter(), -math.inf, list[EpochResult]()
    for loss in (report.loss for report in reports if report.ends_epoch):
        seconds = time.perf_counter() - start_time
        if is_checkpoint := seconds - checkpoint_seconds > CHECKPOINT_INTERVAL_SECONDS:
            store.save_checkpoint()
            checkpoint_seconds = seconds
        history.append(EpochResult(len(history) + 1, loss, None, is_checkpoint, seconds))
        on_epoch(history[-1])
    store.save_checkpoint()
    return history


def fit_network(
    network: Network, data: TrainingData, on_epoch: EpochCallback = lambda _: None
) -> list[EpochResult]:
    """Train `network` on `data`, and leave it with the weights that validate best."""
    gold, reports = [example.mentions for example in data.validation], network.train_epochs(data)

    def validate() -> float:
        return float(score_mentions(gold, predict_mentions(network, data.validation))["f1"])

    if not data.validation:
        return train_to_last_epoch(network.store, reports, on_epoch)
    rule = network.settings.stopping_rule
    return train_with_early_stopping(network.store, reports, validate, rule, on_epoch)
