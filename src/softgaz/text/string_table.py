"""A long list of strings in one buffer, which is smaller and quicker to sample than a list."""

import numpy as np

from softgaz.utils.indexing import Indices, concatenate_ranges


class StringTable:
    """The strings in `data`, which is UTF-8 with a line break after each."""

    def __init__(self, data: bytes) -> None:
        self.data = np.frombuffer(data, np.uint8)
        self.offsets = np.append(0, np.flatnonzero(self.data == ord("\n")) + 1)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def count_bytes(self, rows: Indices) -> Indices:
        """Return the length in bytes of the string at each of `rows`."""
        return np.asarray(self.offsets[rows + 1] - self.offsets[rows] - 1)

    def join_rows(self, rows: Indices) -> str:
        """Return the strings at `rows`, with a line break after each."""
        indices = concatenate_ranges(self.offsets[rows], self.count_bytes(rows) + 1)
        return str(self.data.take(indices).tobytes().decode(errors="replace"))

    def get_rows(self, rows: Indices) -> list[str]:
        """Return the strings at `rows`."""
        return self.join_rows(rows).split("\n")[:-1]
