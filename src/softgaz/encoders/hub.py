"""Finding an encoder's files, in a directory or on the Hugging Face hub."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from softgaz.storage.manifest import hash_file, hash_json
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

ENCODER_FILE_PATTERNS = ["*.json", "*.safetensors", "*.model", "*.txt"]  # no pickles, and no code


class EncoderFiles(NamedTuple):
    """A local copy of an encoder."""

    directory: Path
    checksum: str


class EncoderDownloadError(InputError):
    """The hub could not provide the encoder `name`, for `reason`."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(
            f"the encoder {name} is not a directory, and could not be downloaded: {reason}\n"
            "If it is a directory that has moved, give its new path with --encoder."
        )
        self.name, self.reason = name, reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.reason)


def _hash_directory(directory: Path) -> EncoderFiles:
    paths = (path for pattern in ENCODER_FILE_PATTERNS for path in directory.glob(pattern))
    return EncoderFiles(directory, hash_json({path.name: hash_file(path) for path in paths}))


def _describe_hub_error(error: BaseException) -> str:
    from huggingface_hub import errors

    causes = {
        errors.GatedRepoError: "it is gated. Accept its terms on the hub, and set HF_TOKEN",
        errors.RevisionNotFoundError: "it has no such revision",
        errors.RepositoryNotFoundError: "the hub has no such model, or it is private",
    }
    if cause := next((text for cls, text in causes.items() if isinstance(error, cls)), None):
        return cause
    if isinstance(error, errors.LocalEntryNotFoundError | errors.DryRunError) and error.__cause__:
        return _describe_hub_error(error.__cause__)
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def _log_download_size(name: str, download: Callable[..., Any]) -> None:
    from huggingface_hub.constants import HF_HUB_CACHE

    if size := sum(file.file_size for file in download(dry_run=True) if file.will_download):
        logger.info(f"downloading {name} ({size / 1e6:,.0f} MB) from the hub into {HF_HUB_CACHE}")


def locate_encoder(name: str, revision: str | None, checksum: str | None) -> EncoderFiles:
    """Return the files of `name`. A cached copy that has `checksum` needs no network."""
    if Path(name).is_dir():
        return _hash_directory(Path(name).resolve())
    from huggingface_hub import snapshot_download

    download: Callable[..., Any] = partial(
        snapshot_download,
        name,
        revision=revision,
        allow_patterns=ENCODER_FILE_PATTERNS,
        ignore_patterns=["*/*"],
    )
    cached = None
    with suppress(OSError, ValueError):
        cached = Path(download(local_files_only=True))
    if cached and checksum and (files := _hash_directory(cached)).checksum == checksum:
        return files
    try:
        if not (cached and any(cached.glob("*.safetensors"))):
            _log_download_size(name, download)
        return _hash_directory(Path(download()))
    except Exception as error:  # the hub also raises the errors of its HTTP library
        raise EncoderDownloadError(name, _describe_hub_error(error)) from None
