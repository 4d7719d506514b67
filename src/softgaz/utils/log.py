"""The `softgaz` logger, which writes progress and warnings to standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IS_SUPPRESSED = ContextVar("is_suppressed", default=False)


class _StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which the caller may have replaced or closed."""

    def emit(self, record: logging.LogRecord) -> None:
        if sys.stderr:
            prefix = "warning: " if record.levelno >= logging.WARNING else ""
            sys.stderr.write(f"{prefix}{self.format(record)}\n")
            sys.stderr.flush()


logger = logging.getLogger("softgaz")
logger.setLevel(logger.level or logging.INFO)
logger.addHandler(_StderrHandler())
logger.addFilter(lambda _: not _IS_SUPPRESSED.get())
logger.propagate = False


@contextmanager
def suppress_logs() -> Iterator[None]:
    """Discard the current thread's log records inside the block."""
    with _IS_SUPPRESSED.set(True):
        yield
