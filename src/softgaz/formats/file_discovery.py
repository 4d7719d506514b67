"""Listing the files in a directory or a `.zip`. An archive member has a path like `a.zip/b.txt`."""

import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO

from softgaz.formats.converters.registry import FORMAT_BY_SUFFIX
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

TEXT_SUFFIXES = (
    *("", ".txt", ".text", ".md", ".conll", ".conllu", ".iob2", ".bio"),
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", *FORMAT_BY_SUFFIX),
)
BRAT_SUFFIXES = (".ann", ".conf")  # found through their texts
HIDDEN_NAME = re.compile(r"(?:\.|~\$).+|__MACOSX|Thumbs\.db|desktop\.ini")
DOCUMENTATION_NAME = re.compile(r"(?:readme|licen[cs]e|copying)(?:\.\w+)?", re.IGNORECASE)
ZIP_ENCRYPTED_FLAG = 1

type _Archive = tuple[zipfile.ZipFile, dict[Path, zipfile.ZipInfo]]


def get_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


@lru_cache(maxsize=1)  # an archive may hold thousands of files, which are read in sequence
def _open_archive_version(path: Path, *version: int) -> _Archive:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a complete .zip archive") from None
    files = [file for file in archive.infolist() if not file.is_dir()]
    if len(members := {Path(f"{path}/{file.filename}"): file for file in files}) < len(files):
        raise InputError(f"{path} holds two files of one name. Unpack it, and give the directory.")
    return archive, members


def _open_archive(path: Path) -> _Archive:
    status = path.stat()
    return _open_archive_version(
        path, status.st_ino, status.st_mtime_ns, status.st_size, os.getpid()
    )


def find_archive(path: Path) -> Path | None:
    """Return the `.zip` of which `path` is a member, if there is one."""
    return next(filter(_is_archive, path.parents), None)


def is_file(path: Path) -> bool:
    """Return whether `path` is a file, or a member of an archive."""
    archive = find_archive(path)
    return path in _open_archive(archive)[1] if archive else path.is_file()


def open_member(archive_path: Path, path: Path) -> IO[bytes]:
    """Open the member `path` of the archive at `archive_path`."""
    archive, members = _open_archive(archive_path)
    if path not in members:
        raise InputError(f"{archive_path} holds no {path.relative_to(archive_path)}")
    try:
        return archive.open(members[path])
    except RuntimeError:  # including NotImplementedError
        is_encrypted = members[path].flag_bits & ZIP_ENCRYPTED_FLAG
        cause = "has a password" if is_encrypted else "uses an unsupported compression method"
        raise InputError(f"{archive_path} {cause}. Unpack it, and give the directory.") from None


def _filter_text_files(parent: Path, files: list[Path]) -> list[Path]:
    if not (texts := [file for file in files if get_suffix(file) in (*TEXT_SUFFIXES, ".zip")]):
        raise InputError(f"{parent} holds no text files ({', '.join(TEXT_SUFFIXES[1:])})")
    if others := sorted(f for f in set(files) - set(texts) if f.suffix not in BRAT_SUFFIXES):
        logger.warning(
            f"{parent}: skipping {len(others)} file(s) of other types, such as {others[0].name}"
        )
    return texts


def expand_archive(path: Path) -> list[Path]:
    """Return an archive's text files, without its README and licence, or else `[path]`."""
    if not _is_archive(path):
        return [path]
    files = [
        file
        for file in sorted(_open_archive(path)[1])
        if not any(HIDDEN_NAME.fullmatch(p) and p != ".." for p in file.relative_to(path).parts)
    ]
    files = [file for file in files if not DOCUMENTATION_NAME.fullmatch(file.name)] or files
    return files if len(files) == 1 else _filter_text_files(path, files)


def _walk_directory(directory: Path, visited: set[Path]) -> Iterator[Path]:
    """Symbolic links are followed, and each directory is visited once."""
    visited.add(directory.resolve())
    for path in sorted(p for p in directory.iterdir() if not HIDDEN_NAME.fullmatch(p.name)):
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in visited:
            yield from _walk_directory(path, visited)


def discover_files(paths: Iterable[Path], *, drop_broken: bool = False) -> list[Path]:
    """Replace each directory and archive in `paths` by its visible text files, at any depth."""
    files = []
    for path in paths:
        files += (
            _filter_text_files(path, list(_walk_directory(path, set())))
            if path.is_dir()
            else [path]
        )
    members = []
    for file in files:
        try:
            members += expand_archive(file)
        except InputError as error:
            if not (drop_broken and len(files) > 1):
                raise
            logger.warning(f"skipping an unreadable file: {error}")
    return members
