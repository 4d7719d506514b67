"""Writing a file or a directory so that it appears complete or not at all."""

import errno
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from softgaz.utils.errors import InputError


@dataclass(frozen=True)
class OutputLock:
    """The exclusive right to write `path`, with a private staging directory beside it."""

    path: Path
    staging_directory: Path

    @property
    def backup_path(self) -> Path:
        """Where the previous output is kept while it is being replaced."""
        return self.staging_directory / "old"

    def make_workspace(self) -> Path:
        """Return a directory for temporary files that last until the lock is released."""
        (path := self.staging_directory / "work").mkdir(exist_ok=True)
        return path

    def clean_up(self, *extra_names: str) -> None:
        """Restore a backup that was never replaced, and delete the staged files."""
        if self.backup_path.exists() and not self.path.exists():
            os.replace(self.backup_path, self.path)
        for name in ("old", "new", *extra_names):
            shutil.rmtree(self.staging_directory / name, ignore_errors=True)

    def _replace_contents(self, temp_path: Path) -> None:
        """Swap the files of the working directory, which the user's shell still has open."""
        self.backup_path.mkdir()
        for source, target in ((self.path, self.backup_path), (temp_path, self.path)):
            for path in list(source.iterdir()):
                os.replace(path, target / path.name)

    @contextmanager
    def replace_output(self) -> Iterator[Path]:
        """Yield a temporary path that replaces `path`, with its permissions, on success."""
        temp_path = self.staging_directory / "new" / self.path.name
        temp_path.parent.mkdir(mode=0o700)
        try:
            yield temp_path
            for name in (Path(), *(path.relative_to(temp_path) for path in temp_path.rglob("*"))):
                if (self.path / name).exists():
                    shutil.copymode(self.path / name, temp_path / name)
            if temp_path.is_dir() and self.path.is_dir():
                if self.path.samefile(os.curdir):
                    return self._replace_contents(temp_path)
                os.replace(self.path, self.backup_path)  # a rename cannot replace a full directory
            os.replace(temp_path, self.path)
        finally:
            self.clean_up()


@contextmanager
def lock_output(path: Path, *, wait: bool = False) -> Iterator[OutputLock]:
    """Lock `path`, rejecting it if it is not writable, and clean up after a killed run."""
    from filelock import FileLock, Timeout  # Make's planner imports this module without filelock

    if not (target := Path(os.path.realpath(path))).name or target.is_symlink():
        cause = "it is a symbolic link loop" if target.name else "it is the root directory"
        raise InputError(f"cannot write {path}: {cause}")
    output = OutputLock(target, target.with_name(f".{target.name[:60]}.part"))
    file_lock = FileLock(output.staging_directory / "lock")
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, "Permission denied")
        while not file_lock.is_locked:
            output.staging_directory.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # the previous holder has removed the directory
                file_lock.acquire(blocking=wait)
    except Timeout:
        raise InputError(f"another run is writing {path}. Wait, or write elsewhere.") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        output.clean_up("work")
        yield output
    finally:
        output.clean_up("work")
        with suppress(OSError):  # Windows cannot delete an open file
            os.unlink(file_lock.lock_file)
        file_lock.release()
        with suppress(OSError):  # another run is already using it
            output.staging_directory.rmdir()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which becomes `path` on success."""
    with lock_output(path, wait=True) as output, output.replace_output() as temp_path:
        yield temp_path


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with write_atomically(path) as temp_path:
        temp_path.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, record: Mapping[str, object]) -> None:
    """Write one key per line, so that long lists stay compact and diffs stay readable."""
    encode = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))
    lines = (f" {json.dumps(key)}: {encode(value)}" for key, value in record.items())
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")
