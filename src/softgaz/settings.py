"""The hyperparameters of the paper's tagger (section 4), and those that every recipe has."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from softgaz.storage.schema import stored_as

RELEASED_FEATURE_COUNT = 117  # of all the released code's features, whichever are in use
LSTM_GATES = ("input", "forget", "output", "cell")


class RecipeSettings(Protocol):
    """A recipe's frozen dataclass of hyperparameters."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    recipe: ClassVar[str]
    families: ClassVar[str]  # its default set of feature families
    supports_transfer: ClassVar[bool]  # whether it takes a base model, raw text and an encoder

    @property
    def epochs(self) -> int:
        """The maximum number of epochs."""

    @property
    def stopping_rule(self) -> StoppingRule:
        """When to stop training, and which epoch's weights to keep."""


class StoppingRule(NamedTuple):
    """Early stopping by validation F1."""

    max_stale_epochs: int  # without a gain
    rewind_after: int | None = None  # stale epochs; each further one restores the best weights
    burn_in_epochs: int = 0  # their weights are superseded by later ones, whatever their score


@dataclass(frozen=True)
class PaperSettings:
    """Ma and Hovy's (2016) sizes and optimizer, and the released code's choices for the rest."""

    recipe: ClassVar[str] = "paper"
    families: ClassVar[str] = "top-1"
    supports_transfer: ClassVar[bool] = False

    scheme: str = stored_as("scheme", "BIO")  # or BIOES
    word_size: int = stored_as("word_size", 100)
    # Whether to train one vector for all unseen words, on the words that occur once.
    train_unknown_word: bool = stored_as("unknown_word", default=False)
    char_size: int = stored_as("char_size", 30)
    filter_count: int = stored_as("filters", 30)
    feature_size: int = stored_as("feature_size", 128)
    hidden_size: int = stored_as("hidden_size", 200)  # per direction
    dropout: float = stored_as("dropout", 0.5)  # on the BiLSTM's input and recurrent state
    char_dropout: float = stored_as("char_dropout", 0.33)
    features_to_lstm: bool = stored_as("features_to_lstm", default=True)
    features_to_crf: bool = stored_as("features_to_crf", default=True)
    autoencoder: str = stored_as("autoencoder", "mean")  # or "sum", "released" or "off"

    batch_size: int = stored_as("batch_size", 10)
    bucket_by_length: bool = stored_as("bucket_by_length", default=True)
    learning_rate: float = stored_as("learning_rate", 0.015)
    learning_rate_decay: float = stored_as("decay", 0.05)
    momentum: float = stored_as("momentum", 0.9)
    clip_threshold: float = stored_as("clip", 5.0)
    epochs: int = stored_as("epochs", 50)
    validations_per_epoch: int = stored_as("validations", 5)
    max_stale_epochs: int = stored_as("patience", 20)
    rewind_after: int | None = stored_as("rewind_after", None)
    rewind_decay: float = stored_as("rewind_decay", 1.05)  # divides the rate at each rewind
    seed: int = stored_as("seed", 1)

    @property
    def stopping_rule(self) -> StoppingRule:
        """When to stop training, and which epoch's weights to keep."""
        return StoppingRule(self.max_stale_epochs, self.rewind_after)

    def get_autoencoder_divisor(self, column_count: int) -> int:
        """Return the divisor of the autoencoder's loss, which is summed over `column_count`."""
        return {"mean": column_count, "sum": 1, "released": RELEASED_FEATURE_COUNT}[
            self.autoencoder
        ]

    def compute_learning_rate(self, epoch_count: int, rewind_count: int) -> float:
        """Return the learning rate after `epoch_count` epochs and `rewind_count` rewinds."""
        rate = self.learning_rate / (1 + self.learning_rate_decay * epoch_count)
        return rate / self.rewind_decay**rewind_count
