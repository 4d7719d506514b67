"""Report how many of a goal's training runs are done, and estimate the remaining time."""

import sys
import time
from datetime import timedelta
from pathlib import Path

from softgaz.utils.log import logger


def main() -> None:
    """Take the start time in seconds since the epoch, and the targets of the runs."""
    start_time = int(sys.argv[1])
    key_paths = [Path(f"{target}.key") for target in sys.argv[2:]]
    if done_count := sum(
        path.exists() and path.stat().st_mtime >= start_time for path in key_paths
    ):
        seconds = (time.time() - start_time) / done_count * (len(key_paths) - done_count)
        remaining = timedelta(seconds=round(seconds))
        logger.info(f"== {done_count} of {len(key_paths)} runs done, about {remaining} left")


if __name__ == "__main__":
    main()
