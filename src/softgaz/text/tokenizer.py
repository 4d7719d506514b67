"""A model's tokenizer: the standard segmentation, its vocabulary and its split rules."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby

from softgaz.text.cleaning import HANDLE, CleanText, clean_word, needs_cleaning, needs_word_cleaning
from softgaz.text.normalize import make_word_key
from softgaz.text.segmentation import TokenCache, split_sentences
from softgaz.text.split_rules import SplitRules, split_at_offsets
from softgaz.text.tokens import Token, TokenList

TOKENIZER_VERSION = (
    2  # version 1 has no cleaning, no word segmentation and no Urdu or Thai initials
)
HANDLE_FORM = ":"  # what the network sees for a handle, so that no name runs across it


@dataclass(frozen=True)
class KnownWords:
    """The union of `tokens`, compared by their word keys, and of `fallback`."""

    tokens: Iterable[str]
    fallback: Container[str] = ()

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(make_word_key, self.tokens))

    def __contains__(self, token: object) -> bool:
        return make_word_key(str(token)) in self._keys or token in self.fallback


@dataclass(frozen=True)
class Tokenizer:
    """Splits raw text into sentences of tokens, consistently with a model's training text."""

    known_words: Container[str] = ()  # never split
    split_rules: SplitRules = field(default_factory=SplitRules)
    version: int = TOKENIZER_VERSION
    hides_handles: bool = True  # false if the annotators mark them as entities

    @cached_property
    def _cache(self) -> TokenCache:
        return TokenCache(self.known_words)

    def _split(self, text: str, offset: int) -> Iterator[TokenList]:
        tokens = self._cache.split_tokens(text, offset)
        sentences = split_sentences(tokens, extended_initials=self.version > 1)
        return map(self._apply_rules, sentences) if self.split_rules else sentences

    def __call__(self, text: str, offset: int = 0) -> list[TokenList]:
        """Return the sentences of `text`, with token offsets counted from `offset`."""
        if self.version == 1 or not needs_cleaning(text):
            return list(self._split(text, offset))
        clean = CleanText(text, self.known_words)

        def restore(tokens: TokenList) -> TokenList:
            if (shift := clean.get_shift(tokens.starts[0], tokens.get_end(-1))) is not None:
                return TokenList(tokens.texts, [offset + shift + start for start in tokens.starts])
            spans = (span for span, _ in groupby(clean.map_span(t.start, t.end) for t in tokens))
            return TokenList.from_tokens(
                Token(text[start:end], offset + start) for start, end in spans
            )

        return list(map(restore, self._split(clean.text, 0)))

    def clean_tokens(self, tokens: Sequence[str]) -> Sequence[str]:
        """Return the forms in which the network sees `tokens`."""
        if self.version == 1 or not needs_word_cleaning("".join(tokens)):
            return tokens
        return [self._clean_token(t) if needs_word_cleaning(t) else t for t in tokens]

    def _clean_token(self, token: str) -> str:
        return (
            HANDLE_FORM if self.is_hidden(token) else clean_word(token.removeprefix("#") or token)
        )

    def is_hidden(self, token: str) -> bool:
        """Return whether `token` is a handle, which is no part of any entity."""
        return self.hides_handles and self.version > 1 and bool(HANDLE.fullmatch(token))

    def add_rules(self, rules: SplitRules) -> Tokenizer:
        """Return a tokenizer that also applies `rules`."""
        return replace(self, split_rules=self.split_rules | rules)

    @cached_property
    def _find_offsets(self) -> Callable[[str], list[int]]:
        return lru_cache(maxsize=1 << 15)(
            lambda word: [] if word in self.known_words else self.split_rules.find_offsets(word)
        )

    def _apply_rules(self, tokens: TokenList) -> TokenList:
        pairs = zip(tokens.starts, map(self._find_offsets, tokens.texts), strict=True)
        offsets = [start + offset for start, group in pairs for offset in group]
        return TokenList.from_tokens(split_at_offsets(tokens, offsets)) if offsets else tokens
