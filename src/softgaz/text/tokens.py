"""Tokens with their character offsets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, overload


class Token(NamedTuple):
    """A token and the offset of its first character."""

    text: str
    start: int

    @property
    def end(self) -> int:
        """The offset after the last character."""
        return self.start + len(self.text)


@dataclass(slots=True)
class TokenList(Sequence[Token]):
    """Tokens as two columns. A `Token` is built only when one is read."""

    texts: list[str]
    starts: list[int]

    @classmethod
    def from_tokens(cls, tokens: Iterable[Token]) -> TokenList:
        """Return the columns of `tokens`."""
        rows = list(tokens)
        return cls([token.text for token in rows], [token.start for token in rows])

    @classmethod
    def concatenate(cls, parts: Sequence[TokenList]) -> TokenList:
        """Return the tokens of all `parts`."""
        texts = chain.from_iterable(part.texts for part in parts)
        return cls(list(texts), list(chain.from_iterable(part.starts for part in parts)))

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[Token]:
        return map(Token, self.texts, self.starts, strict=True)

    @overload
    def __getitem__(self, index: int) -> Token: ...

    @overload
    def __getitem__(self, index: slice) -> TokenList: ...

    def __getitem__(self, index: int | slice) -> Token | TokenList:
        if isinstance(index, slice):
            return TokenList(self.texts[index], self.starts[index])
        return Token(self.texts[index], self.starts[index])

    def get_end(self, index: int) -> int:
        """Return the offset after the last character of the token at `index`."""
        return self.starts[index] + len(self.texts[index])

    def touches_previous(self, index: int) -> bool:
        """Return whether no character separates the token at `index` from the previous one."""
        return self.starts[index] == self.get_end(index - 1)
