"""The names and shapes of the `plus` network's parameters."""

from collections.abc import Iterator

from softgaz.crf import LabelScheme
from softgaz.plus.featurizer import Featurizer
from softgaz.plus.settings import PlusSettings
from softgaz.plus.sparse_features import PlusVocabulary
from softgaz.settings import LSTM_GATES

# Stored names of the embedding table and of the projection, which training does not change.
EMBEDDINGS, PROJECTION = "cues", "projection"
LINEAR_OFFSETS = 3  # the linear head scores a token's own label, the next and the previous
LSTM_DIRECTIONS = ("forward", "backward")


class ParameterLayout:
    """The sizes of the layers.

    Each input block is mapped to `block_sizes[name]` inputs of the BiLSTM, followed by
    `logit_size` logits of the linear head.
    """

    def __init__(
        self, settings: PlusSettings, vocabulary: PlusVocabulary, featurizer: Featurizer
    ) -> None:
        self.settings = settings
        self.vocabulary = vocabulary
        self.dense_names = featurizer.dense_names
        self.labels = LabelScheme(vocabulary.types, "BIOES")
        self.logit_size = LINEAR_OFFSETS * self.labels.size
        self.block_sizes = {EMBEDDINGS: settings.embedding_size}
        self.input_sizes: dict[str, int] = {}  # of the blocks that are affine layers
        if self.dense_names:
            self.block_sizes["features"] = settings.feature_size
            self.input_sizes["features"] = len(self.dense_names)
        if featurizer.projection is not None:
            self.block_sizes["encoder"] = settings.encoder_size
            self.input_sizes["encoder"] = featurizer.projection.shape[1]

    def iter_shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        """Yield the name and the shape of each trained parameter, in order of initialization."""

        def list_affine(name: str, size: int, input_size: int) -> list[tuple[str, tuple[int, ...]]]:
            return [(f"{name}.matrix", (size, input_size)), (f"{name}.bias", (size,))]

        hidden_size, label_count = self.settings.hidden_size, self.labels.size
        widths = {name: size + self.logit_size for name, size in self.block_sizes.items()}
        yield EMBEDDINGS, (len(self.vocabulary.sparse_features), widths[EMBEDDINGS])
        for name, input_size in self.input_sizes.items():
            yield from list_affine(name, widths[name], input_size)
        for direction in LSTM_DIRECTIONS:
            for gate in LSTM_GATES:
                yield from list_affine(
                    f"{direction}.{gate}", hidden_size, sum(self.block_sizes.values())
                )
            yield from ((f"{direction}.{g}.state", (hidden_size, hidden_size)) for g in LSTM_GATES)
        yield from list_affine("output", label_count, 2 * hidden_size)
        for head in self.settings.heads:
            yield f"{head}.transitions", (label_count * (label_count + 1),)
