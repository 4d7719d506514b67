"""`softgaz gazetteer`: building a gazetteer, through a cache if its data is a language's."""

import shutil
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from softgaz import __version__
from softgaz.api.arguments import AnyPath, Paths, Strings, get_path, parse_list, parse_paths
from softgaz.formats.file_discovery import expand_archive
from softgaz.gazetteer import Gazetteer
from softgaz.pipeline.outputs import open_directory_output
from softgaz.registry import RETRIEVERS
from softgaz.resources.alias_builder import build_alias_table
from softgaz.resources.download import group_downloads
from softgaz.resources.gazetteer_data import GazetteerConfig, GazetteerData
from softgaz.storage.atomic import lock_output
from softgaz.storage.manifest import hash_file, hash_json
from softgaz.utils.cache import get_cache_directory
from softgaz.utils.errors import InputError, reject_unused_options
from softgaz.utils.log import logger

BUILDER_VERSION = 2  # increase it when a change within one release alters what is built
METHODS_WITHOUT_PIVOT = ("wikimen", "pbel-supervised")


def _resolve_method(config: GazetteerConfig, method: str | None, recipe: str) -> str:
    if not (config.lang or config.links or config.pivot):
        raise InputError(
            "name a language with --lang, or give name pairs or typed names with --links FILE"
        )
    paper_method = "pbel-supervised" if config.links or config.lang else "pbel-zero"
    method = method or (recipe if recipe in RETRIEVERS else paper_method)
    if method not in RETRIEVERS:
        raise InputError(f"unknown method {method!r}. Known methods: {', '.join(RETRIEVERS)}")
    if config.pivot and config.links and method in (*METHODS_WITHOUT_PIVOT, "pbel-zero"):
        raise InputError(f"{method} takes one language's pairs: give --links or --pivot, not both")
    if config.pivot and config.lang and method in METHODS_WITHOUT_PIVOT:
        raise InputError(f"{method} takes one language's pairs: give --lang or --pivot, not both")
    return method


def build_from_data(data: GazetteerData, method: str, label: str = "") -> Gazetteer:
    """Build the retriever `method` and the alias table over the one KB of `data`."""
    sources = data.sources
    pair_count = len(sources.pairs) + (0 if method in METHODS_WITHOUT_PIVOT else len(sources.pivot))
    metadata = {
        "language": data.language and data.language.name,
        "pairs": pair_count,
        "sources": data.credits,
    }
    retriever = resolve_name(RETRIEVERS[method]).build(sources, label or method)
    return Gazetteer(method, retriever, build_alias_table(data), metadata)


def _delete_superseded(directory: Path) -> None:
    """Delete what other releases cached from the same data, unless another run is using it."""
    for other in set(directory.parent.glob(f"{directory.name.rpartition('-')[0]}-*")) - {directory}:
        with suppress(InputError), lock_output(other):
            shutil.rmtree(other, ignore_errors=True)


@group_downloads()
def build_cached(config: GazetteerConfig, method: str | None, recipe: str) -> Gazetteer:
    """Build the gazetteer of `config`. With a language, it is built once and then cached."""
    method, language = _resolve_method(config, method, recipe), config.language
    if not language or not all(path.is_file() for path in config.files):
        return build_from_data(config.load_data(get_cache_directory()), method)
    roles = [len(config.links), len(config.pivot), config.columns, config.with_wikipedia]
    data_key = hash_json([list(map(hash_file, config.files)), roles, config.encoding, method])[:12]
    builder_key = hash_json([__version__, BUILDER_VERSION])[:8]
    directory = get_cache_directory() / "gazetteers" / f"{language.code}-{data_key}-{builder_key}"
    with lock_output(directory, wait=True) as lock:
        with suppress(InputError):  # it is missing or corrupt
            pair_count = (gazetteer := Gazetteer.load(directory)).metadata["pairs"]
            logger.info(
                f"using the cached gazetteer for {language.name} ({pair_count:,} name pairs)"
            )
            return gazetteer
        gazetteer = build_from_data(config.load_data(get_cache_directory()), method)
        with lock.replace_output() as temp_path:
            gazetteer.save(temp_path)
    _delete_superseded(directory)
    return gazetteer


def resolve_gazetteer(
    gazetteer: AnyPath | Gazetteer | None, config: GazetteerConfig, recipe: str
) -> Gazetteer | None:
    """Return the given `gazetteer`, or else the one of `config`, if it names any data."""
    if gazetteer is None:
        return build_cached(config, None, recipe) if config.lang or config.files else None
    if config.files:
        raise InputError(
            "--links, --pivot and --kb build a gazetteer: give them or --gazetteer, not both"
        )
    return gazetteer if isinstance(gazetteer, Gazetteer) else Gazetteer.load(Path(gazetteer))


def parse_gazetteer_config(
    lang: str | None,
    links: Paths,
    pivot: Paths,
    kb: AnyPath | None,
    columns: Strings,
    encoding: str,
    *,
    wikipedia: bool,
) -> GazetteerConfig:
    """Build the configuration from the public keywords, expanding archives of several files."""

    def expand_paths(paths: Paths) -> list[Path]:
        expanded = [(path, expand_archive(path)) for path in parse_paths(paths)]
        return [file for path, files in expanded for file in (files if files[1:] else [path])]

    files = expand_paths(links), expand_paths(pivot), get_path(kb)
    reject_unused_options(
        {
            "--no-wikipedia needs --lang": not (wikipedia or lang),
            "--columns needs --links, --pivot or --kb": columns and not any(files),
        }
    )
    return GazetteerConfig(lang, *files, (), parse_list(columns), encoding, wikipedia)


def build_gazetteer(
    out: AnyPath | None = None,
    *,
    lang: str | None = None,
    links: Paths = None,
    pivot: Paths = None,
    kb: AnyPath | None = None,
    method: str | None = None,
    recipe: str = "plus",
    columns: Strings = None,
    encoding: str = "utf-8",
    wikipedia: bool = True,
    overwrite: bool = False,
) -> Gazetteer:
    """Build and return a gazetteer, and store it in the directory `out` if that is given."""
    config = parse_gazetteer_config(lang, links, pivot, kb, columns, encoding, wikipedia=wikipedia)
    if out is None:
        return build_cached(config, method, recipe)
    with open_directory_output(Path(out), "gazetteer", config.files, overwrite=overwrite) as output:
        output.write_final((gazetteer := build_cached(config, method, recipe)).save)
    return gazetteer
