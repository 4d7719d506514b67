"""A disk cache of sentences' vectors, so that retraining or resuming encodes only new text."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from hashlib import blake2b

from softgaz.corpus import Sentences
from softgaz.storage.manifest import hash_json
from softgaz.storage.schema import Record
from softgaz.utils.cache import get_cache_directory
from softgaz.utils.errors import InputError

MAX_CACHED_BYTES = 4 << 30  # beyond this, the least recently used sentences are deleted
LOCK_TIMEOUT_SECONDS = 600
SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA page_size = 16384;
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time REAL, size INTEGER) WITHOUT ROWID;
"""
STALE_KEYS = """
SELECT key FROM (SELECT key, sum(size) OVER (ORDER BY time DESC, key) AS total FROM uses)
WHERE total > ?
"""


class VectorCache:
    """The bytes of each sentence's vectors from the encoder of `record`."""

    def __init__(self, connection: sqlite3.Connection, record: Record) -> None:
        self.connection = connection
        self.salt = hash_json([record[key] for key in ("checksum", "layers", "spaced", "runtime")])

    def make_keys(self, sentences: Sentences) -> list[bytes]:
        """Return the key of each of `sentences`."""
        texts = (ascii([self.salt, *tokens]) for tokens in sentences)
        return [blake2b(text.encode(), digest_size=16).digest() for text in texts]

    def read(self, keys: Iterable[bytes]) -> Iterator[bytes | None]:
        """Yield the value of each of `keys`, if it is cached."""
        used = []
        for key in keys:
            row = self.connection.execute(
                "SELECT value FROM vectors WHERE key = ?", [key]
            ).fetchone()
            used += [(time.time(), key)] if row else []
            yield row and row[0]
        with self.connection:
            self.connection.executemany("UPDATE uses SET time = ? WHERE key = ?", used)

    def write(self, values: dict[bytes, bytes]) -> None:
        """Store `values` by key, in one transaction."""
        uses = [(key, time.time(), len(value)) for key, value in values.items()]
        with self.connection:
            self.connection.executemany("REPLACE INTO vectors VALUES (?, ?)", values.items())
            self.connection.executemany("REPLACE INTO uses VALUES (?, ?, ?)", uses)

    def evict(self) -> None:
        """Delete the least recently used values beyond `MAX_CACHED_BYTES`."""
        with self.connection:
            stale = self.connection.execute(STALE_KEYS, [MAX_CACHED_BYTES]).fetchall()
            for table in ("vectors", "uses"):
                self.connection.executemany(f"DELETE FROM {table} WHERE key = ?", stale)


@contextmanager
def open_vector_cache(record: Record) -> Iterator[VectorCache]:
    """Yield the cache for the encoder of `record`. Only its owner can read it."""
    directory = get_cache_directory() / "vectors"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)  # vectors can reveal their text
    try:
        with closing(
            sqlite3.connect(directory / "cache.sqlite", timeout=LOCK_TIMEOUT_SECONDS)
        ) as connection:
            connection.executescript(SCHEMA)
            yield (cache := VectorCache(connection, record))
            cache.evict()
    except sqlite3.Error as error:
        raise InputError(
            f"cannot use the cache {directory}: {error}. It is safe to delete."
        ) from None
