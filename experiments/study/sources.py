"""A language's name pairs and KB."""

from collections.abc import Container

from softgaz.formats.names.pairs import read_pairs
from softgaz.kb.entities import KB, NamePair
from softgaz.resources.gazetteer_data import GazetteerConfig, GazetteerData
from study.languages import DOWNLOADS, Language, resolve_file


def load_pairs(file_name: str, kb: KB | None = None) -> list[NamePair]:
    """Read the pairs of a file that languages.toml or an option names, if any."""
    if not file_name:
        return []
    return read_pairs(resolve_file(file_name), english_names=kb.by_name if kb else ())


def load_gazetteer_data(
    language: Language, keys: Container[str], *, with_link_files: bool = True
) -> GazetteerData:
    """Load only the data of `keys`, the keys of languages.toml on which a step depends."""
    code = language.lang if "lang" in keys else None
    links, pivot, anchors = (
        [resolve_file(name)]
        if key in keys and not code and (name := getattr(language, key))
        else []
        for key in ("links", "pivot", "anchors")
    )
    kb = resolve_file(language.kb) if language.kb else None
    config = GazetteerConfig(code, links, pivot, kb, anchors, with_link_files=with_link_files)
    return config.load_data(DOWNLOADS)


def load_kb(language: Language) -> KB:
    """Return the KB with the typed names of `language`, as its gazetteers have it."""
    return load_gazetteer_data(language, ["links"]).sources.kb
