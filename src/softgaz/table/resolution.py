"""Merging the keys that name one entity, from the evidence of the whole collection.

A wrong merge is worse than a split, so a key is merged only into a clear winner, and two links
are never merged.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from softgaz.corpus import canonicalize_type
from softgaz.linking.variants import NameWords, normalize_name_words
from softgaz.table.counting import MentionGroup

MIN_WINNER_SHARE = 0.9  # of the mentions of all the groups that a name could belong to
MIN_TYPE_RATIO = 3  # for a group to absorb the same name under another type
MIN_STEM_RATIO = 0.25  # for a place to absorb a form with an affix, which may be the commoner
MIN_SURNAME_SECTIONS = 2  # that have a full name, for a single word elsewhere to join it
MIN_TITLED_NAMES = 3
MAX_AFFIX_LENGTH, MIN_STEM_LENGTH = 3, 4  # romanized letters
MIN_AFFIX_STEMS, MIN_AFFIX_STEM_SHARE = 5, 0.002  # of all names, for an affix to be productive
MIN_LONG_WORD_LENGTH = 6
MAX_COMPARED_NAMES = 50  # that share a word

type _Affix = tuple[str, str, str]  # a prefix, an ending, and the ending that it replaces


def _is_person(group: MentionGroup) -> bool:
    return canonicalize_type(group.types.most_common(1)[0][0]) == "PER"


def _get_words(group: MentionGroup) -> NameWords:
    """The key of an unlinked group spells its name."""
    if group.link:
        return normalize_name_words(group.link.name.partition(" (")[0])
    return tuple(group.keys[0].partition(":")[2].split("-"))


def _select_winner(weights: Mapping[str, int]) -> str | None:
    best = max(weights, key=weights.__getitem__, default=None)
    return best if best and weights[best] >= MIN_WINNER_SHARE * sum(weights.values()) else None


def _is_long_word_suffix(affix: _Affix, stem: NameWords) -> bool:
    """A long word with a suffix is seldom another place, as Niger and Nigeria are."""
    return (
        not (affix[0] or affix[2]) and affix[1].isalpha() and len(stem[-1]) >= MIN_LONG_WORD_LENGTH
    )


class _Resolver:
    """Finds, for each unlinked key, the key whose group should absorb it."""

    def __init__(self, groups: Mapping[str, MentionGroup]) -> None:
        self.groups, self.targets = groups, dict[str, str]()
        self.people = {key: _get_words(g) for key, g in groups.items() if _is_person(g)}
        self.keys_by_name: dict[NameWords, Counter[str]] = defaultdict(Counter)
        for key, group in groups.items():
            for text, count in group.variants.items():
                self.keys_by_name[normalize_name_words(text)][key] += count
            self.keys_by_name[_get_words(group)].setdefault(key, 1)
        self.titles = self._learn_titles()
        self.affixes = self._learn_affixes()
        self.people_by_word: dict[str, list[str]] = defaultdict(list)
        for key, words in self.people.items():
            names = map(normalize_name_words, groups[key].variants) if groups[key].link else [words]
            for word in {
                w for name in (words, *names) if self.strip_titles(name)[1:] for w in name
            }:
                self.people_by_word[word].append(key)

    def _learn_titles(self) -> set[str]:
        """A title precedes several full names that also occur without it, and ends none."""
        names = {normalize_name_words(t) for key in self.people for t in self.groups[key].variants}
        counts = Counter(words[0] for words in names if words[2:] and words[1:] in names)
        leading_counts = Counter(words[0] for words in names if words[2:])
        final_words = {words[-1] for words in names if words[1:]}
        return {
            word
            for word, count in counts.items()
            if count >= MIN_TITLED_NAMES and 2 * count >= leading_counts[word]
        } - final_words

    def strip_titles(self, words: NameWords) -> NameWords:
        while words[1:] and words[0] in self.titles:
            words = words[1:]
        return words

    def _iter_stems(self, words: NameWords) -> Iterator[tuple[_Affix, NameWords]]:
        """Yield the names of the collection from which an affix would derive `words`."""
        for length in range(1, MAX_AFFIX_LENGTH + 1):
            first, last = words[0], words[-1]
            stems = [((first[:length], "", ""), (first[length:], *words[1:]))]
            stems += [
                (("", last[-length:], ending), (*words[:-1], last[:-length] + ending))
                for ending in ("", *"aeious" * (length < MAX_AFFIX_LENGTH))
            ]
            for affix, stem in stems:
                is_long = len(first if affix[0] else last) - length >= MIN_STEM_LENGTH
                if is_long and stem != words and stem in self.keys_by_name:
                    yield affix, stem

    def _is_person_name(self, name: NameWords) -> bool:
        return all(key in self.people for key in self.keys_by_name[name])

    def _learn_affixes(self) -> set[_Affix]:
        """Count in the names of places and organizations: two people's often differ by a letter."""
        names = [name for name in self.keys_by_name if not self._is_person_name(name)]
        counts = Counter(affix for name in names for affix, _ in self._iter_stems(name))
        min_count = max(MIN_AFFIX_STEMS, MIN_AFFIX_STEM_SHARE * len(names))
        return {affix for affix, count in counts.items() if count >= min_count}

    def get_root(self, key: str) -> str:
        """Return the key of the group that absorbs `key`, by the `targets` so far."""
        while key in self.targets:
            key = self.targets[key]
        return key

    def _count_mentions(self, key: str) -> int:
        return len(self.groups[key].sections)

    def _find_by_names(
        self, key: str, names: Iterable[NameWords], min_ratio: float = 1
    ) -> str | None:
        """Return the group that has `names`, as documents resolved them."""
        weights: Counter[str] = Counter()
        for name in names:
            for other, count in self.keys_by_name.get(name, {}).items():
                weights[self.get_root(other)] += count
        del weights[key]
        if not (winner := _select_winner(weights)):
            return None
        is_same_kind = (key in self.people) == (winner in self.people)
        ratio = self._count_mentions(winner) / self._count_mentions(key)
        if ratio >= MIN_TYPE_RATIO or (
            is_same_kind and (self.groups[winner].link or ratio >= min_ratio)
        ):
            return winner
        return None

    def _find_person(self, key: str, words: NameWords) -> str | None:
        """Return the one person who has the rarer end of `words`, if the names are compatible."""
        others = min((self.people_by_word.get(word, []) for word in (words[0], words[-1])), key=len)
        if len(others) > MAX_COMPARED_NAMES:
            return None
        weights: Counter[str] = Counter()
        for other in (other for other in others if other != key):
            weights[self.get_root(other)] += self._count_mentions(other)
        del weights[key]
        if not (winner := _select_winner(weights)):
            return None
        if not words[1:]:
            return (
                winner if len(set(self.groups[winner].sections)) >= MIN_SURNAME_SECTIONS else None
            )
        short, full = sorted((words, self.strip_titles(_get_words(self.groups[winner]))), key=len)
        remaining = iter(full)
        is_compatible = short[0] == full[0] and all(word in remaining for word in short)
        is_larger = self.groups[winner].link or weights[winner] >= self._count_mentions(key)
        return winner if is_compatible and is_larger else None

    def find_target(self, key: str) -> str | None:
        words, is_person = _get_words(self.groups[key]), key in self.people
        words = self.strip_titles(words) if is_person else words
        is_single_name = is_person and not words[1:]
        if is_single_name and words[0] in self.people_by_word:
            return self._find_person(key, words)
        stems = [
            stem
            for affix, stem in self._iter_stems(words)
            if affix in self.affixes or (not is_person and _is_long_word_suffix(affix, stem))
            if affix[0] or not is_single_name or not self._is_person_name(stem)
        ]
        return (
            self._find_by_names(key, [words])
            or self._find_by_names(key, stems, 1 if is_person else MIN_STEM_RATIO)
            or (self._find_person(key, words) if is_person else None)
        )


def resolve_groups(groups: Mapping[str, MentionGroup]) -> Sequence[MentionGroup]:
    """Merge `groups` in place, and return those that remain."""
    resolver = _Resolver(groups)
    unlinked = (key for key, group in groups.items() if not group.link)
    # Long names come first, so that the forms of one full name do not compete for its surname.
    for key in sorted(unlinked, key=lambda key: (-key.count("-"), len(groups[key].sections), key)):
        if target := resolver.find_target(key):
            resolver.targets[key] = target
    for key in resolver.targets:
        groups[resolver.get_root(key)].merge(groups[key])
    return [group for key, group in groups.items() if key not in resolver.targets]
