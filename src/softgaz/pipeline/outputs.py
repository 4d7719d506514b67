"""Writing text files and stored directories atomically."""

import gzip
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from softgaz.pipeline.output_paths import check_output_directory, check_text_path, is_stream
from softgaz.storage.atomic import OutputLock, lock_output
from softgaz.utils.errors import InputError

GZIP_LEVEL = 3  # higher levels take longer than tagging does


class TextOutput(NamedTuple):
    """An open output."""

    stream: Any

    def write(self, texts: Iterable[str]) -> None:
        """Write `texts` as UTF-8."""
        self.stream.writelines(text.encode(errors="replace") for text in texts)


@contextmanager
def open_text_output(out: Path | None) -> Iterator[TextOutput]:
    """Open standard output, or a file that appears only on success. A bad path fails at once."""
    with ExitStack() as stack:
        stream: Any
        if out is None:
            if sys.stdout is None:
                raise InputError("standard output is closed. Name a file with --out.")
            stream = sys.stdout.buffer
        else:
            check_text_path(out)
            if is_stream(out):
                stream = stack.enter_context(out.open("ab"))
            else:
                temp_path = stack.enter_context(
                    stack.enter_context(lock_output(out)).replace_output()
                )
                stream = stack.enter_context(temp_path.open("wb"))
            if out.suffix.lower() == ".gz":
                stream = stack.enter_context(gzip.GzipFile("", "wb", GZIP_LEVEL, stream, mtime=0))
        yield TextOutput(stream)
        stream.flush()


def open_optional_output(out: Path | None) -> AbstractContextManager[TextOutput | None]:
    """Open the file `out`, or nothing if it is None."""
    return open_text_output(out) if out else nullcontext()


def write_output(out: Path | None, texts: Iterable[str]) -> None:
    """Write `texts` to the file `out`, or to standard output if it is None."""
    with open_text_output(out) as output:
        output.write(texts)


@dataclass
class DirectoryWriter:
    """Writes one run's stored directory. An older one is unchanged until the run finishes."""

    lock: OutputLock
    checkpoint_lock: OutputLock  # `lock`, unless an older directory is in its place
    format_name: str
    inputs: Sequence[Path]
    last_saved: Path | None = None

    def _write(self, lock: OutputLock, save: Callable[[Path], None]) -> None:
        with lock.replace_output() as temp_path:
            save(temp_path)  # the user may have added files to the directory since the last check
            check_output_directory(lock.path, self.format_name, self.inputs, overwrite=True)
        self.last_saved = lock.path

    def write_checkpoint(self, save: Callable[[Path], None]) -> None:
        """Store an intermediate state. `save` creates and fills the directory that it is given."""
        self._write(self.checkpoint_lock, save)

    def write_final(self, save: Callable[[Path], None]) -> None:
        """Store the result, and delete any separate checkpoint."""
        checkpoint = self.last_saved
        self._write(self.lock, save)
        if checkpoint and self.checkpoint_lock is not self.lock:
            with suppress(InputError):  # unless the user has put files there
                check_output_directory(checkpoint, self.format_name, overwrite=True)
                shutil.rmtree(checkpoint)


@contextmanager
def open_directory_output(
    out: Path, format_name: str, inputs: Sequence[Path] = (), *, overwrite: bool
) -> Iterator[DirectoryWriter]:
    """Lock `out`, rejecting a directory that is in use or not writable before any work is done."""
    with lock_output(out) as lock:
        check_output_directory(out, format_name, inputs, overwrite=overwrite)
        checkpoint_lock = lock
        if (out / f"{format_name}.json").exists():
            paths = (lock.path.with_name(f"{lock.path.name}.partial{n or ''}") for n in count())
            checkpoint_lock = replace(lock, path=next(path for path in paths if not path.exists()))
        yield DirectoryWriter(lock, checkpoint_lock, format_name, inputs)
