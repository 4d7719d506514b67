"""Exit statuses and messages for command-line programs."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

BROKEN_PIPE_STATUS, INTERRUPTED_STATUS = 141, 130


@contextmanager
def handle_cli_errors() -> Iterator[None]:
    """Exit with a message instead of a traceback for errors in the input or the environment."""
    if sys.stderr is None:  # descriptor 2 is closed, so the next opened file would receive it
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.stderr = open(2, "w", closefd=False)  # noqa: SIM115
    try:
        yield
    except BrokenPipeError:  # the consumer, such as `head`, has exited
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE_STATUS)
    except InputError as error:
        sys.exit(f"error: {error}")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "memory" not in str(error).lower():
            raise
        sys.exit("error: out of memory. Close other programs, or use smaller files.")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            sys.exit(f"error: the disk is full, or a quota is exceeded ({error.strerror})")
        prefix = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {prefix}{error.strerror or error}")
    except KeyboardInterrupt:
        logger.info("interrupted")
        sys.exit(INTERRUPTED_STATUS)
