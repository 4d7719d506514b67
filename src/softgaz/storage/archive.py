"""A stored directory as bytes, for sending it to another process or machine."""

import io
import zipfile
from pathlib import Path


def pack_directory(directory: Path) -> bytes:
    """Return the files under `directory` as an uncompressed zip archive."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for path in filter(Path.is_file, sorted(directory.rglob("*"))):
            archive.writestr(
                zipfile.ZipInfo(path.relative_to(directory).as_posix()), path.read_bytes()
            )
    return stream.getvalue()


def unpack_directory(content: bytes, directory: Path) -> None:
    """Extract what `pack_directory` returned into `directory`."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.extractall(directory)
