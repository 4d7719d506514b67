"""What an encoder needs from the library that runs it."""

from collections.abc import Sequence
from typing import Protocol

from softgaz.utils.indexing import Floats

USED_LAYER_SHARE = 2 / 3  # the later layers specialize in the pretraining task

type SubwordIds = Sequence[Sequence[int]]


class EncoderRuntime(Protocol):
    """The tokenizer and the first `layer_count` layers of a transformer."""

    layer_count: int
    hidden_size: int
    max_length: int  # in subwords, with `start_ids` and `end_ids`
    padding_multiple: int  # the sequences of a batch have one length, after this rounding
    thread_count: int  # of the batches that can run at once
    start_ids: list[int]
    end_ids: list[int]
    unknown_id: int

    def split_words(self, words: Sequence[str]) -> list[list[int]]:
        """Return the subword ids of each of `words`, as in running text."""

    def compute_states(self, sequences: SubwordIds, length: int) -> Floats:
        """Return the last layer's (sequences, `length`, hidden size) states."""


def select_layer_count(total_count: int, requested_count: int | None) -> int:
    """Return the number of layers to load, of a transformer that has `total_count`."""
    return requested_count or max(1, round(USED_LAYER_SHARE * total_count))
