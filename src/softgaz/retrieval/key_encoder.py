"""The calibrated retriever's Charagram: one small table of hashed n-grams for all scripts.

It reads phonetic keys. Both sides share the table, so similar keys are close even without pairs.
"""

from collections.abc import Sequence

import numpy as np

from softgaz.charagram import (
    MAX_PAIRS,
    CharagramEncoder,
    DenseAdam,
    count_ngrams,
    encode_for_training,
)
from softgaz.utils.indexing import Floats

MAX_BUCKETS, BUCKETS_PER_KEY = 1 << 17, 64
KEY_EMBEDDING_SIZE = 64
INITIAL_BOUND = 0.1
MAX_STEPS, MIN_PAIRS_PER_STEP, BATCH_SIZE = 300, 10, 256
LEARNING_RATE = 0.01
SOFTMAX_SHARPNESS = 12.0  # over a batch's cosines
SYNTHETIC_PAIR_COUNT = 20_000  # English keys that are paired with perturbed copies
VOWELS, AFFIX_LETTERS = "aeiou", "aeiouaeiounmktrlsvb"
VOWEL_DELETION_RATE, PREFIX_RATE, SUFFIX_RATE = 0.5, 0.25, 0.33


def _draw_affix(uniform: float, max_length: int) -> str:
    base = len(AFFIX_LETTERS)
    length = 1 + int(uniform * base) % max_length
    return "".join(AFFIX_LETTERS[int(uniform * base ** (i + 2)) % base] for i in range(length))


def _perturb_key(key: str, uniforms: Sequence[float]) -> str:
    """Delete or change one vowel, as other scripts do, and possibly add affixes."""
    vowel, replacement, prefix, suffix = uniforms
    new_vowel = "" if replacement < VOWEL_DELETION_RATE else VOWELS[int(replacement * 10) - 5]
    key = key.replace(VOWELS[int(vowel * len(VOWELS))], new_vowel)
    key = _draw_affix(prefix * 4, 2) + key if prefix < PREFIX_RATE else key
    return key + _draw_affix(suffix * 3, 3) if suffix < SUFFIX_RATE else key


def _compute_softmax_gradient(cosines: Floats) -> Floats:
    probabilities: Floats = np.exp(SOFTMAX_SHARPNESS * (cosines - 1))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities - np.eye(len(cosines), dtype=np.float32)


def train_key_encoder(
    pairs: Sequence[tuple[str, str]], english_keys: Sequence[str]
) -> CharagramEncoder:
    """Train on `pairs` of phonetic keys, and on perturbed copies of `english_keys`."""
    rng = np.random.default_rng(1)
    pairs = [pair for pair in dict.fromkeys(pairs) if all(pair) and pair[0] != pair[1]]
    pairs = [pairs[i] for i in rng.permutation(len(pairs))[:MAX_PAIRS]]
    sample = rng.permutation(len(english_keys))[:SYNTHETIC_PAIR_COUNT].tolist()
    for index, uniforms in zip(sample, rng.random((len(sample), 4)).tolist(), strict=True):
        pairs.append((_perturb_key(english_keys[index], uniforms), english_keys[index]))
    bucket_count = min(MAX_BUCKETS, BUCKETS_PER_KEY * len(english_keys))
    counts = count_ngrams([key for side in zip(*pairs, strict=True) for key in side], bucket_count)
    table = INITIAL_BOUND * (2 * rng.random((bucket_count, KEY_EMBEDDING_SIZE), np.float32) - 1)
    adam = DenseAdam(table, LEARNING_RATE, MAX_STEPS)
    for _ in range(min(MAX_STEPS, len(pairs) // MIN_PAIRS_PER_STEP)):
        batch = rng.choice(len(pairs), min(BATCH_SIZE, len(pairs)), replace=False)
        vectors, backpropagate = encode_for_training(
            adam, counts[np.append(batch, batch + len(pairs))]
        )
        names, titles = np.split(vectors, 2)
        gradient = _compute_softmax_gradient(names @ titles.T)
        backpropagate(np.vstack([gradient @ titles, gradient.T @ names]))
    bias = np.zeros(KEY_EMBEDDING_SIZE, np.float32)
    return CharagramEncoder(np.zeros(0, np.uint64), adam.export_table(), bias)
