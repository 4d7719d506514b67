"""The languages of `languages.toml`, and the options that change a run."""

import argparse
import os
import re
import tomllib
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from softgaz.resources.download import RemoteFile, fetch_file
from softgaz.storage.manifest import hash_file
from softgaz.utils.errors import InputError

ROOT = Path(__file__).resolve().parents[2]
DOWNLOADS = ROOT / "data" / "downloads"
FILE_KEYS = (
    *("corpus", "draw_first", "never_draw", "spare_only", "official", "raw", "lorelei"),
    *("link_labels", "kb", "links", "pivot", "anchors", "candidates"),
)
PATH_OPTIONS = ("kb", "corpus", "lorelei", "links", "pivot", "candidates")


def _load_toml(name: str) -> dict[str, Any]:
    try:
        return tomllib.loads((ROOT / "experiments" / name).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"experiments/{name}: {error}") from None


@dataclass(frozen=True)
class Language:
    """A table of languages.toml. docs/experiments.md describes the keys."""

    code: str
    name: str
    links: str = ""
    stand_in: str = "your own corpus"
    corpus: list[str] = field(default_factory=list)
    draw_first: list[str] = field(default_factory=list)
    never_draw: list[str] = field(default_factory=list)
    spare_only: list[str] = field(default_factory=list)
    official: list[str] = field(default_factory=list)
    rival: str = ""
    raw: list[str] = field(default_factory=list)
    lorelei: str = ""
    link_labels: str = ""
    encoding: str = "utf-8"
    split_after: list[str] = field(default_factory=list)
    drop_broken: bool = False
    size: int | None = None
    folds: int = 10
    kb: str = ""
    pivot: str = ""
    anchors: str = ""
    lang: str = ""
    candidates: str = ""
    on_request: bool = False
    default: dict[str, str] = field(default_factory=dict)
    chosen: dict[str, str] = field(default_factory=dict)


@cache
def load_languages() -> dict[str, Language]:
    """Return the languages of languages.toml, by code."""
    languages = {}
    for code, table in _load_toml("languages.toml").items():
        try:
            languages[code] = Language(code, **table)
        except TypeError as error:
            raise InputError(f"experiments/languages.toml, [{code}]: {error}") from None
    return languages


def _find_remote_file(name: str) -> RemoteFile | None:
    alias, _, path = name.partition(":")
    if not (table := _load_toml("sources.toml").get(alias)):
        return None
    if path not in table["files"]:
        raise InputError(f"experiments/sources.toml has no checksum for {name}")
    return RemoteFile(f"{table['repository']}/{path}", table["files"][path])


def resolve_file(name: str) -> Path:
    """Return the file that languages.toml or an option names, downloading it if necessary."""
    return fetch_file(remote, DOWNLOADS) if (remote := _find_remote_file(name)) else ROOT / name


@cache
def get_checksum(name: str) -> str | list[str]:
    """Return the checksum of a named file or LORELEI pack, without downloading it."""
    if remote := _find_remote_file(name):
        return remote.checksum
    if (path := ROOT / name).is_dir():
        members = [*path.rglob("*_edl.tab"), *path.rglob("*.ltf.xml")]
        return [hash_file(member) for member in sorted(members)]
    return hash_file(path) if path.is_file() else "missing"


@dataclass(frozen=True)
class RunOptions:
    """The Make options that change the result of a run."""

    size: str = ""
    kb: str = ""
    corpus: str = ""
    lorelei: str = ""
    links: str = ""
    pivot: str = ""
    candidates: str = ""
    epochs: str = ""
    encoding: str = ""
    split_after: str = ""
    drop_broken: str = ""

    def __post_init__(self) -> None:
        if self.size not in ("", "all") and not (self.size.isdecimal() and int(self.size)):
            raise InputError(f"SIZE is `all` or a number of sentences, not {self.size!r}")
        if self.epochs and not (self.epochs.isdecimal() and int(self.epochs)):
            raise InputError(f"EPOCHS is a number from 1 up, not {self.epochs!r}")
        if self.corpus and self.lorelei:
            raise InputError("give either CORPUS or LORELEI, not both")
        for path in (getattr(self, option) for option in PATH_OPTIONS):
            if path and not os.path.exists(path):
                raise InputError(f"{path} does not exist")

    @property
    def user_corpus(self) -> str:
        """The path of the user's corpus, if any."""
        return self.corpus or self.lorelei

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        """Add a flag to `parser` for each option."""
        for option in fields(RunOptions):
            flag = "--" + option.name.replace("_", "-")
            parser.add_argument(flag, default="", help=f"as Make's {option.name.upper()}=")

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> RunOptions:
        """Return the options in `arguments`, with absolute paths."""
        values = {option.name: getattr(arguments, option.name) for option in fields(cls)}
        for name in PATH_OPTIONS:
            values[name] = values[name] and os.path.abspath(os.path.expanduser(values[name]))
        return cls(**values)


def resolve_language(code: str, options: RunOptions | None = None) -> Language:
    """Return a language with `options` applied. With a corpus and pairs, `code` may be new."""
    options, languages = options or RunOptions(), load_languages()
    is_new = options.user_corpus and options.links and re.fullmatch(r"[A-Za-z]\w*", code)
    if code not in languages and (not is_new or code == "codemixed"):
        raise InputError(
            f"unknown language {code!r}. Known languages: {', '.join(languages)}. For another, "
            "give CORPUS=FILE and LINKS=FILE."
        )
    names = ("kb", "links", "pivot", "candidates")
    overrides: dict[str, Any] = {name: path for name in names if (path := getattr(options, name))}
    if options.user_corpus:
        defaults = asdict(Language(code, code))
        names_to_reset = ("stand_in", "draw_first", "never_draw", "spare_only", "size")
        overrides |= {name: defaults[name] for name in names_to_reset}
        overrides |= {
            "corpus": [options.corpus] if options.corpus else [],
            "lorelei": options.lorelei,
            "encoding": options.encoding or "utf-8",
            "split_after": options.split_after.split(),
            "drop_broken": options.drop_broken not in ("", "0"),
        }
    if options.size:
        overrides["size"] = None if options.size == "all" else int(options.size)
    if options.links or options.pivot:
        overrides["lang"] = ""
    if "size" in overrides:  # methods were selected on sentences that another sample may include
        overrides["chosen"] = {}
    if overrides.keys() & {"size", "kb", "links", "pivot"}:
        overrides["link_labels"] = ""
    return replace(languages.get(code, Language(code, code)), **overrides)
