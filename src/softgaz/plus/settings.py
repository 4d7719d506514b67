"""The hyperparameters of `plus`. docs/plus.md explains them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from softgaz.settings import StoppingRule
from softgaz.storage.schema import stored_as

ARCHITECTURE_FIELDS = (
    *("heads", "embedding_size", "feature_size", "hidden_size", "whitened_size", "encoder_size"),
    *("transferable_features", "fourth_powers"),
)
DEFAULT_EPOCHS, MAX_DEFAULT_EPOCHS = 16, 100
SMALL_CORPUS_SENTENCES = 500  # a smaller corpus gets more epochs and smaller batches


@dataclass(frozen=True)
class PlusSettings:
    """Sizes, regularization and schedule of the `plus` network."""

    recipe: ClassVar[str] = "plus"
    families: ClassVar[str] = "plus"
    supports_transfer: ClassVar[bool] = True

    heads: Sequence[str] = stored_as("heads", ("linear", "bilstm"))
    embedding_size: int = stored_as("cue_size", 48)
    feature_size: int = stored_as("feature_size", 48)
    hidden_size: int = stored_as("hidden_size", 64)  # per direction
    whitened_size: int = stored_as("projected_size", 256)  # of a pretrained encoder's vectors
    encoder_size: int = stored_as("encoder_size", 128)
    # These two have other values only in models of formats 1 and 2, and those fine-tuned from them.
    transferable_features: bool = stored_as("universal", default=True)  # with corpus statistics
    fourth_powers: bool = stored_as("fourth_powers", default=False)  # of the gazetteer's features
    lowercase_headlines: bool = stored_as("lowercase_headlines", default=True)

    dropout: float = stored_as("dropout", 0.4)  # on the BiLSTM's input and output
    feature_dropout: float = stored_as("feature_dropout", 0.1)
    encoder_dropout: float = stored_as("encoder_dropout", 0.3)
    sparse_feature_dropout: float = stored_as("cue_dropout", 0.25)
    word_dropout: float = stored_as("word_dropout", 2.0)  # odds against sqrt(the word's count)
    mention_swap_rate: float = stored_as("swap", 0.3)
    # The next four are shares of sentences.
    lowercase_rate: float = stored_as("lower", 0.1)
    delexicalize_rate: float = stored_as("foreign", 0.0)
    gazetteer_dropout: float = stored_as("bare", 0.0)
    encoder_sentence_dropout: float = stored_as("unencoded", 0.0)
    max_borrowed_features: int = stored_as("borrowed", 40_000)  # from auxiliary or raw text alone
    train_embeddings_only: bool = stored_as("cues_only", default=False)
    # If any are given, all the other labels keep their scores.
    trained_types: Sequence[str] = stored_as("trained_types", ())
    pseudo_label_ratio: float = stored_as("taught", 2.0)  # per annotated sentence; 0 takes all
    annotated_repeats: int = stored_as("annotated_repeats", 1)  # in each epoch
    false_negative_cost: float = stored_as("miss_cost", 2.0)

    batch_size: int = stored_as("batch_size", 16)
    learning_rate: float = stored_as("learning_rate", 0.01)
    epochs: int = stored_as("epochs", 0)  # 0 means that the size of the corpus decides
    seed: int = stored_as("seed", 1)

    @property
    def stopping_rule(self) -> StoppingRule:
        """Never stop early, and select in the last third: dev scores are noisy at high rates."""
        return StoppingRule(self.epochs, burn_in_epochs=2 * self.epochs // 3)

    def copy_architecture(self, other: PlusSettings) -> PlusSettings:
        """Return these settings with the sizes of `other`, so that its parameters fit."""
        return replace(self, **{name: getattr(other, name) for name in ARCHITECTURE_FIELDS})

    def resolve_epochs(self, sentence_count: int) -> PlusSettings:
        """Return these settings with a number of epochs. A small corpus gets as many updates."""
        scaled = DEFAULT_EPOCHS * SMALL_CORPUS_SENTENCES // max(sentence_count, 1)
        return replace(
            self, epochs=self.epochs or max(DEFAULT_EPOCHS, min(MAX_DEFAULT_EPOCHS, scaled))
        )
