"""`softgaz languages`: the public data for each language."""

from collections.abc import Iterator

from softgaz.resources.cldr import list_place_pairs, list_three_letter_codes
from softgaz.resources.corpora import load_public_corpora
from softgaz.resources.languages import LanguageResources
from softgaz.resources.open_kb import get_link_files
from softgaz.storage.schema import Record


def iter_languages() -> Iterator[Record]:
    """Yield a record for each language that has name pairs or a public corpus."""
    for language in LanguageResources.list_all():
        corpus = load_public_corpora().get(code := language.code)
        resources = {
            "wikipedia": language.title_file is not None,
            "link_file": code in get_link_files(),
            "places": len(list_place_pairs(language.locale)),
            "pivot": language.pivot and language.pivot.name,
            "name_lists": bool(language.name_lists),
            "corpus": corpus and f"{corpus.name} ({corpus.licence})",
        }
        if any(resources.values()):
            codes = " ".join(list_three_letter_codes(code))
            yield {"code": code, "three_letter_codes": codes, "name": language.name, **resources}
