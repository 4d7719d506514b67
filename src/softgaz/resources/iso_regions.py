"""The world's countries and provinces, from ISO 3166."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from babel import Locale
from babel.core import get_global

from softgaz.text.normalize import transliterate_to_ascii

ISO_REGIONS_CREDIT = "ISO 3166, through pycountry (LGPL-2.1)"
ISO_REMARK = re.compile(r"\s*[\[(,*†].*")
MIN_SPEAKER_PERCENT = 1  # of a country's population, for it to be a language's home


class IsoRegion(NamedTuple):
    """A country or a subdivision."""

    code: str
    names: list[str]  # as ISO has them
    titles: list[str]  # that Wikipedia may have for it, the most likely first


def list_home_countries(language: str) -> set[str]:
    """Return the codes of the countries in which `language` is spoken."""
    return {
        country
        for country, languages in get_global("territory_languages").items()
        for code, usage in languages.items()
        if code.partition("_")[0] == language and usage["population_percent"] >= MIN_SPEAKER_PERCENT
    }


def iter_iso_regions() -> Iterator[IsoRegion]:
    """Yield the countries and then their subdivisions."""
    import pycountry  # slow to import

    short_names = Locale("en").territories  # Russia, where ISO has Russian Federation
    for country in pycountry.countries:
        name = getattr(country, "common_name", country.name)
        names = [name, getattr(country, "official_name", name)]
        short_name = short_names.get(country.alpha_2, name).replace("&", "and")
        yield IsoRegion(country.alpha_2, names, [f"{name} (country)", short_name, name])
    for region in pycountry.subdivisions:
        name, level = ISO_REMARK.sub("", region.name), region.type.split()[-1]
        forms = dict.fromkeys([name, transliterate_to_ascii(name)])
        titles = [
            t for form in forms for t in (f"{form} {level.title()}", f"{form} ({level.lower()})")
        ]
        yield IsoRegion(region.code, [name], [*titles, *forms])
