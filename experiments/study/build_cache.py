"""The cache key of a build step: a hash of its inputs, settings, code and libraries.

Make's planner imports this before `.venv` exists, so it uses only the standard library.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from softgaz.storage.atomic import write_text
from softgaz.storage.manifest import hash_file, hash_json
from softgaz.utils.errors import InputError
from study.languages import FILE_KEYS, ROOT, Language, get_checksum
from study.source_hash import SourceHash, SourceTree

PROJECT_SOURCES = SourceTree(
    roots=(ROOT / "src", ROOT / "experiments"),
    # These compute no result, or hold choices that a key includes as values.
    ignored=(
        *("softgaz.registry", "softgaz.resources.download", "softgaz.storage"),
        "softgaz.encoders.torch_runtime",  # the experiments' encoders all run in int8
        "softgaz.pipeline.cluster",  # no step runs on a Dask cluster
        *(f"softgaz.utils.{name}" for name in ("errors", "exits", "locks", "log", "progress")),
        *("study.build_cache", "study.languages", "study.methods", "study.provenance"),
        *("study.source_hash", "study.steps"),
    ),
    dispatchers=("precompute_features", "run_codemixed", "study.runner", "study.plus_runs"),
)
IMPORT_NAMES = {
    "fasttext-community": "fasttext",
    "dynet38": "dynet",
    "python-crfsuite": "pycrfsuite",
    "scikit-learn": "sklearn",
}


@cache
def _load_pins() -> dict[str, tuple[str, str]]:
    """Return each library's version pin, and the optional requirements that list it, if any."""
    return {
        IMPORT_NAMES.get(name, name): (pin, path.stem.partition("-")[2])
        for path in (*(ROOT / "experiments").glob("requirements-*.txt"), ROOT / "requirements.txt")
        for name, pin in re.findall(r"(?m)^([\w.-]+) *([=<>~!]\S+)", path.read_text("utf-8"))
    }


_hash_project_modules = cache(PROJECT_SOURCES.hash_modules)


def _hash_files(names: str | list[str]) -> object:
    if isinstance(names, list):
        return list(map(get_checksum, names))
    return names and get_checksum(names)


@dataclass(frozen=True)
class BuildStep:
    """A step, whose `.key` file holds its cache key and its output's checksum once it is done.

    Later steps depend on that checksum, so they stay current if a rerun gives the same output.
    """

    target: Path
    modules: tuple[str, ...]  # its script, and the modules that the script imports dynamically
    settings: object = None  # those that do not come from languages.toml
    dependencies: tuple[BuildStep, ...] = ()
    language: Language | None = None
    language_keys: tuple[str, ...] = ()  # of languages.toml, that it reads

    @property
    def source_hash(self) -> SourceHash:
        """The hash of the code that it runs."""
        return _hash_project_modules(self.modules)

    @property
    def _pins(self) -> list[tuple[str, str]]:
        pins = _load_pins()
        return [pins[name] for name in sorted(self.source_hash.libraries & pins.keys())]

    @property
    def extras(self) -> list[str]:
        """The optional requirements to install first."""
        return sorted({extra for _, extra in self._pins if extra})

    @cached_property
    def key(self) -> str:
        """The cache key."""
        values = ((name, getattr(self.language, name)) for name in self.language_keys)
        inputs = [_hash_files(value) if name in FILE_KEYS else value for name, value in values]
        checksums = [step.read_key_file()[1:] for step in self.dependencies]
        return hash_json([inputs, self.settings, self.source_hash.checksum, self._pins, checksums])

    @property
    def key_path(self) -> Path:
        """The `.key` file."""
        return self.target.with_name(self.target.name + ".key")

    def read_key_file(self) -> list[str]:
        """Return the recorded key and checksum, or nothing."""
        return self.key_path.read_text().split() if self.key_path.exists() else []

    def is_current(self) -> bool:
        """Return whether the output and all the dependencies are up to date."""
        has_inputs = all(step.is_current() for step in self.dependencies)
        return has_inputs and self.target.exists() and self.read_key_file()[:1] == [self.key]

    def start(self, arguments: argparse.Namespace) -> None:
        """Reject stale inputs, and compute the key before the code can change during the step."""
        if self.key and not all(step.is_current() for step in self.dependencies):
            raise InputError(
                "this step's inputs are missing, or belong to other data, settings or code. Build "
                f"them, with the same options, by: make {self.target.relative_to(ROOT)}"
            )
        if arguments.unless_current and self.is_current():
            self.key_path.touch()  # `study.progress` counts it as done
            sys.exit()

    @contextmanager
    def write_output(self) -> Iterator[Path]:
        """Yield the target, and write the `.key` file when the block completes."""
        self.key_path.unlink(missing_ok=True)
        yield self.target
        outputs = filter(Path.exists, (self.target, self.target.with_suffix(".json")))
        write_text(self.key_path, f"{self.key} {hash_json(list(map(hash_file, outputs)))}\n")
