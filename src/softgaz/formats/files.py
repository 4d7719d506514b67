"""Reading a file, or standard input, as lines of text."""

import gzip
import io
import os
import queue
import stat
import sys
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from softgaz.formats.converters.registry import (
    FORMAT_BY_SUFFIX,
    MAX_DOCUMENT_BYTES,
    Layout,
    Source,
    convert_to_lines,
    detect_format,
)
from softgaz.formats.file_discovery import expand_archive, find_archive, get_suffix, open_member
from softgaz.text.passages import FLUSH_LINE
from softgaz.utils.errors import InputError

STDIN = Path("-")
MAX_LINE_CHARACTERS = 1_000_000
MAX_WHOLE_FILE_CHARACTERS = 200_000_000  # of a format that must be parsed at once
SAMPLE_LINES = 2000  # from which a file's format is detected
PIPE_QUEUE_LINES = 200
INTERACTIVE_TIMEOUT_SECONDS, PIPE_TIMEOUT_SECONDS = 0.002, 0.3
SIGNATURE_BYTES, ZIP_SIGNATURE = 4096, b"PK\x03\x04"
UNSUPPORTED_SUFFIX_ADVICE = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "Save it as .xlsx, or as CSV in UTF-8"),
    **dict.fromkeys((".doc", ".odt", ".pages", ".epub", ".pptx"), "Save it as .docx or plain text"),
    **dict.fromkeys((".arrow", ".pkl"), "Export it as JSON Lines"),
    **dict.fromkeys((".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar", ".zst"), "Unpack it"),
}


@contextmanager
def _open_binary(path: Path) -> Iterator[Any]:
    """Open `path`, decompressing `.gz`. A `.zip` must hold one file, which is opened."""
    if advice := UNSUPPORTED_SUFFIX_ADVICE.get(get_suffix(path)):
        raise InputError(f"{path} is not plain text. {advice}.")
    if path == STDIN and sys.stdin is None:
        raise InputError("standard input is closed. Name a file.")
    path, *others = expand_archive(path)
    if others:
        raise InputError(f"the archive holds {len(others) + 1} files. Name one, as in {path}")
    archive, source = find_archive(path), sys.stdin.fileno() if path == STDIN else path
    try:
        with (
            open_member(archive, path)
            if archive
            else open(source, "rb", closefd=path != STDIN) as stream
        ):
            yield gzip.GzipFile(fileobj=stream) if path.suffix.lower() == ".gz" else stream
    except zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError:
        raise InputError(f"{archive or path} is truncated, or is not such an archive") from None


def _decode_fragments(stream: Any, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(stream, encoding=encoding, newline="")
    fragment = text.readline(MAX_LINE_CHARACTERS + 2).removeprefix("\ufeff")
    while fragment:
        if "\0" in fragment:
            raise UnicodeError
        yield fragment
        fragment = text.readline(MAX_LINE_CHARACTERS + 1)


def _read_fragments(
    path: Path, encoding: str, read: Callable[[Any, str], Iterator[str]] = _decode_fragments
) -> Iterator[str]:
    """Yield lines with their original ends and no BOM. An overlong line comes in fragments."""
    with _open_binary(path) as stream:
        try:
            yield from read(stream, encoding)
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}") from None
        except UnicodeError:
            raise InputError(
                f"{path} is not {encoding.upper()} text. Save it as UTF-8, or name its encoding, "
                "as in --encoding utf-16 or --encoding cp1252."
            ) from None


def _check_line_lengths(fragments: Iterable[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(fragments, 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path}:{number}: the line is longer than {MAX_LINE_CHARACTERS:,} characters. "
                "Put each sentence or paragraph on a separate line."
            )
        yield line


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of a file, or of standard input for `-`, with their line ends."""
    return _check_line_lengths(_read_fragments(path, encoding), path)


def _insert_flushes(lines: Iterator[str]) -> Iterator[str]:
    """Yield a pipe's `lines`, and `FLUSH_LINE` wherever its writer pauses.

    A writer that paused after a single line is probably interactive, and gets a shorter timeout.
    """
    pending: queue.Queue[str | Exception | None] = queue.Queue(PIPE_QUEUE_LINES)

    def fill_queue() -> None:
        try:
            for line in chain(lines, [None]):
                pending.put(line)
        except Exception as error:
            pending.put(error)

    threading.Thread(target=fill_queue, daemon=True).start()
    item, is_interactive, burst_length = pending.get(), False, 0
    while item is not None:
        if isinstance(item, Exception):
            raise item
        yield item
        burst_length += 1
        is_waiting = is_interactive and burst_length == 1
        try:
            item = pending.get(
                timeout=INTERACTIVE_TIMEOUT_SECONDS if is_waiting else PIPE_TIMEOUT_SECONDS
            )
        except queue.Empty:
            yield FLUSH_LINE
            item, is_interactive, burst_length = pending.get(), burst_length == 1, 0


class TextFile:
    """A file that is read once, with a `sample` of its first lines for format detection.

    If `is_streaming` is set, the sample of a pipe ends where its writer pauses. A document or a
    workbook is converted to text, by its suffix or, unless `is_literal` is set, by its content.
    """

    def __init__(
        self,
        path: Path,
        encoding: str = "utf-8",
        text_columns: Sequence[str] = (),
        *,
        is_streaming: bool = False,
        is_literal: bool = False,
    ) -> None:
        self.path, self.text_columns, self.is_literal = path, text_columns, is_literal
        self.layout: Layout | None = None  # if it is converted
        self._remaining = _read_fragments(path, encoding, self._convert)
        if is_streaming and is_pipe(path):
            self._remaining = _insert_flushes(self._remaining)
        self.sample: list[str] = []
        self.is_fully_sampled, size = False, 0
        for line in self._remaining:
            if line != FLUSH_LINE:
                self.sample.append(line)
            elif any(map(str.strip, self.sample)):
                self._remaining = chain([FLUSH_LINE], self._remaining)
                break
            if (size := size + len(line)) > MAX_LINE_CHARACTERS or len(self.sample) == SAMPLE_LINES:
                break
        else:
            self.is_fully_sampled = True
        self.is_blank = self.is_fully_sampled and not any(map(str.strip, self.sample))

    def _convert(self, stream: Any, encoding: str) -> Iterator[str]:
        head = b"" if self.is_literal else stream.peek(SIGNATURE_BYTES)[:SIGNATURE_BYTES]
        if head.startswith(ZIP_SIGNATURE):  # an Office file, whose parts are listed at its end
            stream = io.BytesIO(data := stream.read(MAX_DOCUMENT_BYTES + 1))
            head += data[-SIGNATURE_BYTES:]
        start = head.decode(encoding, "replace").removeprefix("\ufeff")
        if not (file_format := detect_format(self.path, get_suffix(self.path), start)):
            return _decode_fragments(stream, encoding)
        self.layout, data = file_format.layout, stream.read(MAX_DOCUMENT_BYTES + 1)
        return convert_to_lines(file_format, Source(data, self.path, encoding, self.text_columns))

    def iter_lines(self, *, with_flushes: bool = False) -> Iterator[str]:
        """Yield all lines, including the sample."""
        lines = chain(self.sample, self._remaining)
        return _check_line_lengths(lines if with_flushes else filter(None, lines), self.path)

    def read_all(self) -> str:
        """Return the whole text, whatever the length of its lines."""
        text = io.StringIO(newline="")
        for fragment in chain(self.sample, self._remaining):
            text.write(fragment)
            if text.tell() > MAX_WHOLE_FILE_CHARACTERS:
                unit = "characters. Save it as JSON Lines"
                raise InputError(f"{self.path} has more than {MAX_WHOLE_FILE_CHARACTERS:,} {unit}.")
        return text.getvalue()


def is_pipe(path: Path) -> bool:
    """Return whether `path` exists and is not a regular file."""
    with suppress(OSError, ValueError, AttributeError):
        status = os.fstat(sys.stdin.fileno()) if path == STDIN else path.stat()
        return not stat.S_ISREG(status.st_mode)
    return False


def has_redirected_input() -> bool:
    """Return whether standard input is a pipe or a file."""
    with suppress(OSError, ValueError, AttributeError):
        return stat.S_IFMT(os.fstat(sys.stdin.fileno()).st_mode) in (stat.S_IFIFO, stat.S_IFREG)
    return False


def check_row_count(path: Path, max_count: int, unit: str) -> None:
    """Reject an uncompressed file of more than `max_count` nonblank lines, without parsing it."""
    is_plain_file = (
        path != STDIN and path.is_file() and path.suffix not in (".gz", ".zip", *FORMAT_BY_SUFFIX)
    )
    if not is_plain_file or path.stat().st_size <= max_count:
        return
    row_count = 0
    with path.open("rb") as stream:
        while chunk := stream.read(1 << 22).translate(None, b" \t\r\0"):
            row_count += len(chunk.split()) - chunk.count(b"\n#") - 1
            if row_count > max_count:
                raise make_limit_error(path, max_count, unit)


def make_limit_error(path: Path, max_count: int, unit: str) -> InputError:
    """Return the error for a file with more than `max_count` of `unit`."""
    return InputError(f"{path} has more than {max_count:,} {unit}, which is the limit")


def make_empty_error(path: Path) -> InputError:
    """Return the error for a file without tokens."""
    return InputError(f"{path} is empty: it holds no tokens")
