"""The small network that maps a candidate's features to a probability."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import read_json
from softgaz.storage.schema import deserialize, serialize, stored_as
from softgaz.utils.indexing import Floats

CALIBRATION_PATH = Path(__file__).with_name("calibration.json")


@dataclass(frozen=True)
class Calibration:
    """One hidden ReLU layer and a logistic output."""

    hidden_matrix: Floats = stored_as("hidden")
    hidden_bias: Floats = stored_as("hidden_bias")
    output_matrix: Floats = stored_as("output")
    output_bias: Floats = stored_as("output_bias")

    @classmethod
    def load(cls, path: Path) -> Calibration:
        """Read what `save` wrote."""
        return deserialize(
            cls, {key: np.array(v, np.float32) for key, v in read_json(path).items()}
        )

    def save(self, path: Path) -> None:
        """Write the weights as JSON, rounded to four decimals."""
        write_json(
            path, {key: v.astype(float).round(4).tolist() for key, v in serialize(self).items()}
        )

    def __call__(self, features: Floats) -> Floats:
        """Return each row's probability. Double precision makes it independent of other rows."""
        hidden = np.maximum(features.astype(float) @ self.hidden_matrix + self.hidden_bias, 0)
        logits = hidden @ self.output_matrix + self.output_bias
        return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)
