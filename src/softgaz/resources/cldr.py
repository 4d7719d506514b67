"""Language codes and names, and each language's words for places and dates, from CLDR."""

from collections.abc import Mapping

from babel import Locale, localedata
from babel.core import get_global

from softgaz.kb.entities import NamePair
from softgaz.text.normalize import make_lookup_key, normalize_text

CLDR_CREDIT = "Unicode CLDR, through Babel (Unicode-3.0)"
NON_PLACE_TERRITORIES = {"001", "EU", "EZ", "QO", "UN", "XA", "XB", "ZZ"}
ISO_639_3_LENGTH = 3


def get_english_language_names() -> Mapping[str, str]:
    """Return the English name for each language code."""
    return {code: name for code, name in Locale("en").languages.items() if "_" not in code}


def _canonicalize_code(code: str) -> str:
    """CLDR's aliases would turn Serbo-Croatian into Serbian, and Norwegian into Bokmål."""
    aliases = {} if code in ("sh", "no") else get_global("language_aliases")
    return str(aliases.get(code, code)).partition("_")[0]


def resolve_language_code(text: str) -> str | None:
    """Return CLDR's code for an ISO 639 code, a tag such as `sw-KE`, or a name in any language."""
    text, names = make_lookup_key(text), get_english_language_names()
    if (code := _canonicalize_code(text)) in names and "_" not in text:
        return code
    if text in (by_name := {make_lookup_key(name): code for code, name in names.items()}):
        return _canonicalize_code(by_name[text])
    import langcodes  # slow to import

    try:
        match = langcodes.get(text) if langcodes.tag_is_valid(text) else langcodes.find(text)
    except LookupError:
        return None
    return _canonicalize_code(match.language) if match.language else None


def get_language_name(code: str) -> str:
    """Return the English name of the language `code`."""
    if name := get_english_language_names().get(code):
        return name
    import langcodes

    return str(langcodes.get(code).display_name())


def get_macrolanguage(code: str) -> str:
    """Return the language of which `code` is a variety, or else `code`."""
    from langcodes.data_dicts import MACROLANGUAGES

    return str(MACROLANGUAGES.get(code, code))


def list_code_aliases(code: str) -> list[str]:
    """Return the other codes of a language, such as `aka`, `tw` and `twi` for `ak`."""
    aliases = filter(str.isalpha, get_global("language_aliases"))
    return sorted(alias for alias in aliases if _canonicalize_code(alias) == code != alias)


def list_three_letter_codes(code: str) -> list[str]:
    """Return all the three-letter ISO 639 codes of the language `code`."""
    codes = [code] if len(code) == ISO_639_3_LENGTH else list_code_aliases(code)
    return [alias for alias in codes if len(alias) == ISO_639_3_LENGTH]


def list_place_pairs(code: str) -> list[NamePair]:
    """Return the countries, the regions and the time zones' cities in the locale `code`."""
    if not localedata.exists(code):
        return []
    locale, english = Locale(code), Locale("en").territories
    territories = locale.territories.items()
    places = [
        (n, english[k]) for k, n in territories if k in english and k not in NON_PLACE_TERRITORIES
    ]
    for zone, names in locale.time_zones.items():
        if "city" in names and not zone.startswith("Etc/"):
            places.append((names["city"], zone.rpartition("/")[2].replace("_", " ")))
    places = [(name, title.replace("&", "and").replace("St. ", "Saint ")) for name, title in places]
    return [NamePair(normalize_text(name), title, "LOC") for name, title in places]


def _get_calendar_names(code: str) -> dict[tuple[str, int], str]:
    units = {"month": Locale(code).months, "day": Locale(code).days}
    return {
        (u, n): name for u, names in units.items() for n, name in names["format"]["wide"].items()
    }


def list_calendar_pairs(code: str) -> list[NamePair]:
    """Return months and days, which resemble names. Their lowercase English forms are in no KB."""
    names = _get_calendar_names(code) if localedata.exists(code) else {}
    english, defaults = _get_calendar_names("en"), _get_calendar_names("root")
    return [
        NamePair(normalize_text(n), english[k].lower())
        for k, n in names.items()
        if n != defaults[k]
    ]
