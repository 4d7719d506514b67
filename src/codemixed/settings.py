"""The code-mixed tagger's hyperparameters."""

from collections.abc import Sequence
from dataclasses import dataclass

from softgaz.storage.schema import stored_as


@dataclass(frozen=True)
class WindowSettings:
    """The defaults are the paper's."""

    languages: Sequence[str] = stored_as("languages", ("english", "hindi"))
    pretrained: bool = stored_as("pretrained", default=True)
    hidden_size: int = stored_as("hidden_size", 200)
    dropout: float = stored_as("dropout", 0.5)
    l2_weight: float = stored_as("l2", 1e-6)
    learning_rate: float = stored_as("learning_rate", 0.025)
    batch_size: int = stored_as("batch_size", 200)
    epochs: int = stored_as("epochs", 25)
    seed: int = stored_as("seed", 1)
