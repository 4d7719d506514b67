"""What a model's training text says about words: which are titles, and which are common nouns."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain

from softgaz.corpus import STANDARD_TYPES, canonicalize_type
from softgaz.text.hashing import hash_key
from softgaz.text.normalize import make_lookup_key, strip_lowercase_prefix

MIN_TITLE_LOWERCASE_SHARE, MIN_COMMON_LOWERCASE_SHARE = 0.3, 0.6  # of a word's occurrences


@dataclass(frozen=True)
class Lexicon:
    """`get_lowercase_shares` gives the share of each word's occurrences that are in lowercase."""

    title_hashes: Collection[int] = ()
    get_lowercase_shares: Callable[[Sequence[str]], Sequence[float]] = lambda words: (
        [0] * len(words)
    )

    def _look_up(self, names: Sequence[Sequence[str]]) -> dict[str, float]:
        words = list(dict.fromkeys(chain.from_iterable(names)))
        return dict(zip(words, self.get_lowercase_shares(words) if words else (), strict=True))

    def is_title(self, word: str) -> bool:
        """Return whether training took `word` for a title."""
        key = make_lookup_key(strip_lowercase_prefix(word)).rstrip(".")
        return hash_key(key) in self.title_hashes

    def strip_titles(self, names: Sequence[tuple[str, str]]) -> list[str]:
        """Return the text of each of the typed `names`, a person's without leading titles."""
        people = [text.split() if canonicalize_type(name) == "PER" else [] for text, name in names]
        shares = self._look_up([words[:-1] for words in people])

        def is_title(word: str, following_count: int) -> bool:
            """A common word may also be a given name, but seldom before a full name."""
            limit = MIN_TITLE_LOWERCASE_SHARE if following_count > 1 else MIN_COMMON_LOWERCASE_SHARE
            return shares[word] >= limit or self.is_title(word)

        texts = []
        for (text, _), words in zip(names, people, strict=True):
            start = 0
            while start + 1 < len(words) and is_title(words[start], len(words) - start - 1):
                start += 1
            texts.append(" ".join(words[start:]) if start else text)
        return texts

    def find_common_nouns(self, names: Sequence[tuple[str, str]]) -> list[bool]:
        """Return whether each of `names` is of a standard type, and one common word."""
        words = [
            text if " " not in text and canonicalize_type(name) in STANDARD_TYPES else ""
            for text, name in names
        ]
        shares = self._look_up([words])
        return [
            bool(word) and not word.isupper() and shares[word] >= MIN_COMMON_LOWERCASE_SHARE
            for word in words
        ]
