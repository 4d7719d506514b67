"""Versioned JSON records, and directory manifests with the checksums of their files."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from softgaz.storage.atomic import write_json
from softgaz.storage.schema import Record
from softgaz.utils.errors import InputError, StoredFormatError

FORMAT_VERSIONS = {
    **dict.fromkeys(("corpus", "features", "fold", "counts", "vectors", "codemixed-model"), 1),
    "gazetteer": 3,
    "model": 4,
}
FIRST_HASHED_VERSION = 4  # of the model format; earlier ones store words as text


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file at `path`."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_json(value: object) -> str:
    """Return the SHA-256 of a JSON-serializable `value`."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def read_json(path: Path) -> Any:
    """Parse the JSON file at `path`."""
    return json.loads(path.read_bytes())


def write_record(path: Path, format_name: str, record: Mapping[str, object]) -> None:
    """Write `record` as JSON, with `format_name` and its current version."""
    write_json(path, {"format": format_name, "version": FORMAT_VERSIONS[format_name], **record})


def read_record(path: Path, format_name: str) -> Record:
    """Read what `write_record` wrote, rejecting other formats and newer versions."""
    try:
        record: Record = read_json(path)
        actual_format, version = record["format"], int(record["version"])
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"no {format_name} here: {path} is missing") from None
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is truncated or corrupt. Copy or build it again.") from None
    if actual_format != format_name:
        raise InputError(f"{path} describes a {actual_format}, not a {format_name}")
    if version > FORMAT_VERSIONS[format_name]:
        raise InputError(
            f"{path} has {format_name} format {version}, newer than the "
            f"{FORMAT_VERSIONS[format_name]} that this softgaz reads. Upgrade softgaz."
        )
    return record


def write_manifest(directory: Path, format_name: str, record: Mapping[str, object]) -> None:
    """Write `record` with the checksums of the files and nested manifests in `directory`."""
    paths = [p / f"{p.name}.json" if p.is_dir() else p for p in sorted(directory.iterdir())]
    checksums = {path.relative_to(directory).as_posix(): hash_file(path) for path in paths}
    write_record(directory / f"{format_name}.json", format_name, {**record, "files": checksums})


def read_manifest(directory: Path, format_name: str) -> Record:
    """Return the manifest of `directory`, after verifying the checksum of every listed file."""
    manifest = read_record(directory / f"{format_name}.json", format_name)
    with wrap_load_errors(directory, format_name):
        for name, checksum in manifest["files"].items():
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise StoredFormatError(f"the file {name!r} is outside the directory")
            if not (path := directory / name).is_file() or hash_file(path) != checksum:
                raise InputError(
                    f"{path} is missing, truncated, modified or from another {format_name}. "
                    f"Copy or build the {format_name} again."
                )
    return manifest


@contextmanager
def wrap_load_errors(path: Path, format_name: str) -> Iterator[None]:
    """Raise `InputError` for stored content that violates its format, naming the cause."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a valid {format_name}: {cause}") from error
    except (EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated ({error}). Copy or build it again.") from None
