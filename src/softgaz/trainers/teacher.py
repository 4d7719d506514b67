"""The default teacher: which encoder it has, when it is used, and which text it encodes."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

import numpy as np

from softgaz.corpus import Sentences
from softgaz.encoders.encoder import TransformerEncoder
from softgaz.encoders.hub import EncoderDownloadError
from softgaz.text.hashing import hash_keys
from softgaz.text.normalize import make_dedup_key
from softgaz.trainers.base import read_base_encoder_record
from softgaz.trainers.pseudo_labels import sample_evenly_spaced
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

MIN_DISTILLED_TOKENS = 10_000  # of raw text; less would teach a student too little
MAX_DISTILLED_TOKENS = 250_000
MAX_ENCODED_SUBWORDS, MAX_AUXILIARY_SUBWORDS = 480_000, 100_000  # the second is part of the first
SAMPLED_SENTENCES, SAMPLED_WORDS = 200, 2000
MAX_UNKNOWN_WORD_SHARE = 0.5


def _sample_words(sentences: Sentences) -> list[str]:
    tokens = chain.from_iterable(sample_evenly_spaced(sentences, SAMPLED_SENTENCES))
    return list(islice((token for token in tokens if token[:1].isalpha()), SAMPLED_WORDS))


def is_caseless(sentences: Sentences) -> bool:
    """Return whether most words of `sentences` are in a script that has no capitals."""
    words = _sample_words(sentences)
    return 2 * sum(word.lower() == word.title() for word in words) > len(words)


def load_teacher_encoder(sentences: Sentences) -> TransformerEncoder | None:
    """Return the encoder base's encoder, unless its vocabulary lacks the script of `sentences`."""
    record = read_base_encoder_record()
    try:
        encoder = TransformerEncoder(record["name"], record["revision"], record["checksum"])
    except EncoderDownloadError as error:
        raise InputError(
            f"could not download the teacher, {error.name}: {error.reason}\n"
            "To continue without it, add --no-teacher."
        ) from None
    subwords = encoder.split_subwords(words := _sample_words(sentences))
    unknown_count = sum(encoder.runtime.unknown_id in subwords[word] for word in words)
    if unknown_count > MAX_UNKNOWN_WORD_SHARE * len(words):
        logger.info(f"continuing without a teacher, since {record['name']} lacks this script")
        return None
    return encoder


def _take_within_budget(indices: Sequence[int], costs: Iterable[int], budget: float) -> list[int]:
    return list(indices[: int(np.searchsorted(np.cumsum(list(costs)), budget, "right"))])


def sample_for_encoding(
    encoder: TransformerEncoder, sentences: Sentences, subword_budget: float
) -> list[int]:
    """Return sorted indices of `sentences` that fit `subword_budget`.

    They are drawn by hash, so a run with other annotations finds nearly all of them cached.
    """
    order = np.argsort(hash_keys(map(make_dedup_key, sentences)), kind="stable").tolist()
    order = _take_within_budget(order, (len(sentences[i]) for i in order), MAX_DISTILLED_TOKENS)
    subwords = encoder.split_subwords(token for index in order for token in sentences[index])
    lengths = (sum(len(subwords[token]) for token in sentences[index]) for index in order)
    return sorted(_take_within_budget(order, lengths, subword_budget))
