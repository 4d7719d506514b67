"""Tagging into a directory, with one output file per input, so that a run can be resumed."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import cast

from softgaz.formats.file_discovery import find_archive, open_member
from softgaz.formats.files import STDIN, is_pipe
from softgaz.formats.output.writers import Writer
from softgaz.pipeline.batch import InputSource, iter_formatted_chunks
from softgaz.pipeline.outputs import open_text_output
from softgaz.pipeline.stages import Pipeline
from softgaz.storage.atomic import lock_output, write_text
from softgaz.storage.schema import Record, serialize
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

RUN_FILE = ".softgaz-run.json"  # in an output directory: the settings of all its files
JOURNAL_FILE = ".softgaz-inputs"  # a line for each output that was started or finished


def _plan_targets(source: InputSource, directory: Path, suffix: str) -> dict[Path, Path]:
    """Map each input file to an output, by its path under the inputs' common directory."""
    if any(path == STDIN or is_pipe(path) for path in source.reader.files):
        raise InputError("--out-dir needs files to read. For a pipe, use --out.")
    for path in source.paths:
        if path.is_dir() and directory.resolve().is_relative_to(path.resolve()):
            raise InputError(
                f"{directory} is inside {path}, so it would be read too. Choose another."
            )
    root = os.path.commonpath(
        [os.path.abspath(p if p.is_dir() else p.parent) for p in source.paths]
    )
    targets = {}
    for path in source.reader.files:
        parts = Path(os.path.relpath(path, root)).parts
        if ".." in (*parts, *path.parts[len((find_archive(path) or path).parts) :]):
            raise InputError(f"{path} leads out of its archive, so it has no path in {directory}")
        targets[path] = directory.joinpath(*parts[:-1], parts[-1] + suffix)
    return targets


class _SkippedFileError(Exception):
    """Cancels the output of a file that could not be read to its end."""


def _hash_input(path: Path) -> str:
    """Return "" for an unreadable file, whose error the reader reports."""
    archive = find_archive(path)
    with (
        suppress(OSError, InputError, zipfile.BadZipFile, zlib.error),
        open_member(archive, path) if archive else path.open("rb") as stream,
    ):
        return hashlib.file_digest(cast(io.BufferedIOBase, stream), "sha256").hexdigest()
    return ""


class _Journal:
    """Records the path and the checksum of the input behind each output in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.path = directory, directory / JOURNAL_FILE
        self.entries: dict[Path, tuple[str, str | None]] = {}
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(ValueError):  # a killed run may have truncated a line
                name, input_path, checksum = json.loads(line)
                self.entries[directory / name] = input_path, checksum

    def is_current(self, path: Path, checksum: str, target: Path) -> bool:
        """Return whether `target` has the output for `path`. Reject another input's output."""
        if not target.exists():
            return False
        recorded_path, recorded_checksum = self.entries.get(target, (None, None))
        if checksum != recorded_checksum and recorded_path != os.path.abspath(path):
            origin = f"holds the output for {recorded_path}" if recorded_path else "already exists"
            raise InputError(f"{target} {origin}. Choose another --out-dir for {path}.")
        return checksum == recorded_checksum

    def append(self, path: Path, checksum: str | None, target: Path) -> None:
        """Record that `target` is finished or, without a `checksum`, started."""
        entry = [target.relative_to(self.directory).as_posix(), os.path.abspath(path), checksum]
        with self.path.open("a", encoding="ascii") as stream:
            stream.write(f"\n{json.dumps(entry)}")


def write_tagged_files(
    source: InputSource,
    pipeline: Pipeline,
    writer: Writer,
    directory: Path,
    suffix: str,
    settings: Record,
) -> None:
    """Write a file for each input, skipping those that a run with the same `settings` finished."""
    targets, reader = _plan_targets(source, directory, suffix), source.reader
    reading = [reader.input_format, reader.kept_columns, serialize(reader.options)]
    run_path, run = directory / RUN_FILE, json.dumps(settings | {"reading": reading})
    with lock_output(directory):
        if run_path.is_file() and run_path.read_bytes() != run.encode():
            advice = "Choose another --out-dir, or empty this one."
            raise InputError(
                f"{directory} holds the output of another model or other options. {advice}"
            )
        # Hashing precedes reading, so a file that changes during the run is tagged again.
        journal, checksums = _Journal(directory), {path: _hash_input(path) for path in targets}
        pending = {p: t for p, t in targets.items() if not journal.is_current(p, checksums[p], t)}
        write_text(run_path, run)
        if done_count := len(targets) - len(pending):
            logger.info(f"{directory}: {done_count:,} of {len(targets):,} files are tagged already")

        def write_file(path: Path, texts: Iterable[str]) -> None:
            journal.append(path, None, target := pending.pop(path))
            with suppress(_SkippedFileError):
                with open_text_output(target) as output:
                    output.write(writer.assemble(texts))
                    if path in reader.skipped_files:
                        raise _SkippedFileError
                journal.append(path, checksums[path], target)

        results = iter_formatted_chunks(source, pipeline, writer, list(pending))
        for path, group in groupby(results, lambda result: cast(Path, result[0].path)):
            write_file(path, (text for _, text in group))
        for path in [path for path in pending if path not in reader.skipped_files]:  # without text
            write_file(path, ())
