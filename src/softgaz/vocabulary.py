"""The words and the entity types of a network's training sentences (section 4)."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from softgaz.batches import Example
from softgaz.corpus import Sentence
from softgaz.storage.schema import stored_as
from softgaz.text.hashing import hash_key
from softgaz.text.normalize import make_word_key
from softgaz.utils.errors import InputError
from softgaz.utils.indexing import build_index

UNKNOWN_ID, PADDING_ID = 0, 1
MAX_WORD_LENGTH = 48  # characters
MAX_ENTITY_TYPES = 50
SINGLETON_DROPOUT = 0.5


def truncate_word(word: str) -> str:
    """Return `word`, or its two ends if it is longer than `MAX_WORD_LENGTH`."""
    half = MAX_WORD_LENGTH // 2
    return word if len(word) <= MAX_WORD_LENGTH else word[:half] + word[-half:]


def count_word_keys(examples: Iterable[Example]) -> Counter[str]:
    """Count the tokens of `examples` by their word keys."""
    return Counter(make_word_key(token) for example in examples for token in example.tokens)


def collect_entity_types(sentences: Iterable[Sentence | Example]) -> list[str]:
    """Return the sorted entity types of `sentences`: at least one, at most `MAX_ENTITY_TYPES`."""
    types = sorted({mention.type for sentence in sentences for mention in sentence.mentions})
    if not types:
        raise InputError("the training sentences have no entities")
    if len(types) > MAX_ENTITY_TYPES:
        raise InputError(
            f"the training sentences have {len(types)} entity types, and the limit is "
            f"{MAX_ENTITY_TYPES}. Name the right column with --tag-column, or select --types."
        )
    return types


def hash_characters(words: Iterable[str]) -> list[int]:
    """Return the hashes of the distinct characters of `words`, in code point order."""
    return list(map(hash_key, sorted(set(chain.from_iterable(words)))))


@dataclass(frozen=True)
class Vocabulary:
    """Entity types, and words and characters as hashes, in the order of their embeddings."""

    word_hashes: Sequence[int] = stored_as("words")
    types: Sequence[str] = stored_as("types")
    char_hashes: Sequence[int] = stored_as("characters", ())

    @classmethod
    def from_examples(cls, examples: Sequence[Example]) -> Vocabulary:
        """Collect the words and the types of `examples`."""
        words = count_word_keys(examples)
        types = collect_entity_types(examples)
        return cls(list(map(hash_key, words)), types, hash_characters(words))

    def __contains__(self, token: object) -> bool:
        return hash_key(make_word_key(token)) in self.word_index

    @cached_property
    def word_index(self) -> dict[int, int]:
        """The embedding row of each word's hash."""
        return build_index(self.word_hashes, UNKNOWN_ID + 1)

    @cached_property
    def char_index(self) -> dict[int, int]:
        """The embedding row of each character's hash."""
        return build_index(self.char_hashes, PADDING_ID + 1)

    def encode_words(self, words: Sequence[str]) -> list[int]:
        """Return the ids of `words`."""
        return [self.word_index.get(hash_key(word), UNKNOWN_ID) for word in words]

    def encode_chars(self, word: str) -> list[int]:
        """Return the ids of the characters of `word`, at least one."""
        hashes = map(hash_key, truncate_word(word))
        return [self.char_index.get(value, UNKNOWN_ID) for value in hashes] or [UNKNOWN_ID]


def mask_singletons(
    words: Sequence[str], ids: list[int], counts: Mapping[str, int], rng: np.random.Generator
) -> list[int]:
    """Randomly replace by unknown the `ids` of the `words` that occur once in `counts`."""
    is_singleton = np.array([counts.get(word) == 1 for word in words])
    is_masked = is_singleton & (rng.random(len(words)) < SINGLETON_DROPOUT)
    return list(np.where(is_masked, UNKNOWN_ID, ids).tolist())
