"""Progress bars on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from softgaz.utils.log import logger

TERMINAL_REFRESH_SECONDS, LOG_FILE_REFRESH_SECONDS = 1, 10


@contextmanager
def show_progress(
    total: float | None, label: str, unit: str = "it"
) -> Iterator[Callable[[int], object]]:
    """Yield a function that adds completed work. A bar appears after a delay if `label` is set."""
    if not (label and sys.stderr and logger.isEnabledFor(logging.INFO)):
        yield lambda _: None
        return
    from tqdm import tqdm  # slow to import

    tqdm.monitor_interval = 0  # its monitor thread would make a later fork unsafe
    delay = TERMINAL_REFRESH_SECONDS if sys.stderr.isatty() else LOG_FILE_REFRESH_SECONDS
    with tqdm(
        desc=label, total=total, unit=unit, unit_scale=True, delay=delay, mininterval=delay
    ) as bar:
        yield bar.update


def iter_chunks[T](items: Sequence[T], size: int, label: str = "") -> Iterator[Sequence[T]]:
    """Yield slices of `size` items, with a progress bar if `label` is set."""
    with show_progress(len(items), label) as advance:
        for start in range(0, len(items), size):
            yield (chunk := items[start : start + size])
            advance(len(chunk))
