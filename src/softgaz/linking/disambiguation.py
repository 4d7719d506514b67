"""Choosing between a name's namesakes by the other names of its document."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from softgaz.entities import SCORE_DECIMALS, Link, replace_fields

MIN_LINK_PROBABILITY = 0.5  # exclusive
MIN_ANCHOR_PROBABILITY = 0.8  # of a link whose country or team informs the other names
COUNTRY_BONUS = 1.5  # on the logit of an option in a country that the document mentions
TEAM_MARGIN = 2.0  # of a team's logit over its town's, in a document about teams
MIN_TEAM_LOGIT = -2.0


class LinkOption(NamedTuple):
    """An entry that a name may denote. `logit` is relative to having no entry."""

    link: Link
    logit: float
    is_team: bool = False
    is_common_noun: bool = False


class NameOptions(NamedTuple):
    """A name's `options`, best first, and the `best` of them outside any document."""

    options: Sequence[LinkOption] = ()
    best: LinkOption | None = None
    depends_on_context: bool = False


def _is_same_place(first: Link, second: Link) -> bool:
    """A province and its capital often share a name, and either is better than no link."""
    return (
        first.latitude is not None
        and second.latitude is not None
        and first.country == second.country
    )


def _select_option(options: Sequence[LinkOption], logits: Sequence[float]) -> LinkOption | None:
    best = options[max(range(len(logits)), key=logits.__getitem__)]
    odds = list(map(math.exp, logits))
    pairs = zip(options, odds, strict=True)
    support = sum(x for o, x in pairs if o is best or _is_same_place(o.link, best.link))
    if (probability := support / (1 + sum(odds))) <= MIN_LINK_PROBABILITY:
        return None
    return LinkOption(
        replace_fields(best.link, score=round(probability, SCORE_DECIMALS)), *best[1:]
    )


def rank_options(options: Sequence[LinkOption]) -> NameOptions:
    """Return `options`, which are sorted, with their best one."""
    if not options:
        return NameOptions()
    best = _select_option(options, [option.logit for option in options])
    is_settled = best and best.link.score >= MIN_ANCHOR_PROBABILITY
    depends_on_context = any(o.is_team for o in options[bool(best) :]) or (
        not is_settled and any(option.link.country for option in options)
    )
    return NameOptions(options, best, depends_on_context)


def disambiguate[K](names: Mapping[K, NameOptions]) -> dict[K, LinkOption | None]:
    """Return the option of each of one document's `names`."""
    selected = {key: name.best for key, name in names.items()}
    if not (undecided := [key for key, name in names.items() if name.depends_on_context]):
        return selected
    anchors = {
        o.link.id: o for o in selected.values() if o and o.link.score >= MIN_ANCHOR_PROBABILITY
    }
    countries = Counter(anchor.link.country for anchor in anchors.values())
    has_team = any(option and option.is_team for option in selected.values())
    for key in undecided:
        options = names[key].options
        own_countries = [o.link.country for o in options if o.link.id in anchors]
        logits = [
            logit
            + COUNTRY_BONUS
            * bool(link.country and countries[link.country] > own_countries.count(link.country))
            for link, logit, *_ in options
        ]
        team = next(
            (i for i, o in enumerate(options) if o.is_team and o.logit > MIN_TEAM_LOGIT), None
        )
        if has_team and team is not None:
            others = (logit for index, logit in enumerate(logits) if index != team)
            logits[team] = max(logits[team], max(0, *others, 0) + TEAM_MARGIN)
        selected[key] = _select_option(options, logits)
    return selected
