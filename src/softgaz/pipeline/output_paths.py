"""Checks that an output path is usable, and that writing it destroys nothing."""

import errno
import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from softgaz.formats.file_discovery import find_archive, get_suffix
from softgaz.formats.files import STDIN, UNSUPPORTED_SUFFIX_ADVICE
from softgaz.storage.manifest import FORMAT_VERSIONS, read_record
from softgaz.utils.errors import InputError

FILE_MANAGER_NAMES = (".DS_Store", "Thumbs.db")  # created in any directory that is viewed
UNWRITABLE_SUFFIXES = (".zip", ".npy", ".xlsx", ".docx", ".pdf", ".parquet", ".spacy")


def _stat(path: Path, standard_stream: IO[str]) -> os.stat_result | None:
    with suppress(OSError, ValueError, AttributeError):
        return os.fstat(standard_stream.fileno()) if path == STDIN else path.stat()
    return None


def _iter_manifest_files(directory: Path) -> Iterator[Path]:
    """Yield the paths that the manifest in `directory` accounts for."""
    for name in (name for name in FORMAT_VERSIONS if (directory / f"{name}.json").is_file()):
        with suppress(InputError, KeyError, TypeError):
            manifest = read_record(directory / f"{name}.json", name)
            yield from (directory / file for file in (f"{name}.json", *manifest["files"]))
            if name == "model":
                yield from (directory / "weights.npz", directory / "gazetteer")
                yield from _iter_manifest_files(directory / "gazetteer")


def check_not_input(out: Path | None, inputs: Iterable[Path | None]) -> None:
    """Reject `out`, or standard output for None, if it is among `inputs` or their stored files."""
    if not (out_status := _stat(out or STDIN, sys.stdout)) or not stat.S_ISREG(out_status.st_mode):
        return
    for path in filter(None, inputs):
        for file in _iter_manifest_files(path) if path.is_dir() else [find_archive(path) or path]:
            if (status := _stat(file, sys.stdin)) and os.path.samestat(status, out_status):
                raise InputError(f"{out or 'standard output'} is also an input. Write elsewhere.")


def is_stream(out: Path) -> bool:
    """Return whether `out` cannot be replaced: a device, a pipe, or a file the shell opened."""
    if not (status := _stat(out, sys.stdout)):
        return False
    standard = filter(None, (_stat(STDIN, stream) for stream in (sys.stdout, sys.stderr)))
    is_open = out.parent.name == "fd" or any(os.path.samestat(status, other) for other in standard)
    return is_open or not stat.S_ISREG(status.st_mode)


def check_suffix(out: Path | None, suffixes: Collection[str]) -> str:
    """Return the suffix of `out`, which must be empty or one of `suffixes`."""
    if (suffix := get_suffix(out) if out else "") and suffix not in suffixes:
        raise InputError(
            f"cannot write {out} as {suffix}. Give it one of {', '.join(filter(None, suffixes))}"
        )
    return suffix


def check_text_path(out: Path) -> None:
    """Reject a directory, a binary format's suffix, and the record of a feature matrix."""
    if out.is_dir():
        raise InputError(f"cannot write {out}: it is a directory")
    if get_suffix(out) in (*UNSUPPORTED_SUFFIX_ADVICE, *UNWRITABLE_SUFFIXES):
        raise InputError(f"cannot write {get_suffix(out)} files. Give {out.stem} another suffix.")
    if out.suffix == ".json" and out.with_suffix(".npy").exists():
        with suppress(InputError):
            read_record(out, "features")
            raise FileExistsError(errno.EEXIST, f"it holds the columns of {out.stem}.npy", out)


def check_output_directory(
    directory: Path, format_name: str, inputs: Iterable[Path] = (), *, overwrite: bool
) -> None:
    """Require `directory` to be new or empty or, with `overwrite`, to hold only `format_name`."""
    is_empty = directory.is_dir() and all(p.name in FILE_MANAGER_NAMES for p in directory.iterdir())
    if is_empty or not directory.exists():
        return
    advice = "Choose another --out"
    if not (directory / f"{format_name}.json").is_file():
        raise InputError(f"{directory} already exists and holds no {format_name}. {advice}.")
    if not overwrite:
        raise InputError(
            f"{directory} already holds a {format_name}. {advice}, or add --overwrite."
        )
    for path in inputs:
        if Path(os.path.realpath(path)).is_relative_to(directory.resolve()):
            raise InputError(f"{path} is an input, which --overwrite would delete. {advice}.")
    expected = set(_iter_manifest_files(directory))
    for path in directory.rglob("*"):
        if path not in expected and path.name not in FILE_MANAGER_NAMES:
            name = path.relative_to(directory)
            raise InputError(
                f"{directory} also holds {name}, which --overwrite would delete. Move it."
            )
