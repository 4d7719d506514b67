"""The corpora on which the shipped weights are trained: those whose licences allow any use."""

from dataclasses import replace
from functools import cache

import numpy as np

from softgaz.corpus import Sentence, deduplicate_sentences
from softgaz.kb.entities import NamePair
from softgaz.resources.corpora import PublicCorpus, load_public_corpora
from softgaz.resources.gazetteer_data import GazetteerConfig
from softgaz.retrieval.retriever import CalibratedRetriever
from softgaz.text.normalize import transliterate_to_ascii
from softgaz.text.phonetic import romanize_alphanumerics
from study.languages import DOWNLOADS, ROOT

BASE_GAZETTEERS = ROOT / "data/retrievers/base"
NAME_LIST_LANGUAGES = ("id", "kk", "or", "ur")  # their gazetteers get a synthetic name list
SYNTHETIC_NAME_COUNT = 6000
LISTED_NAME_SHARE, SYNTHETIC_PERSON_SHARE = 0.3, 0.6
WORDS_PER_FALSE_NAME = 12
SENTENCE_LENGTHS = range(4, 81)  # tokens
EMPTY_SENTENCE_RATIO = 0.25  # sentences without entities, per sentence with some, as in news


def _build_noisy_name_list(language: str) -> list[NamePair]:
    """Simulate a list of local names, so that the base does not overtrust a listed name.

    It has some of the corpus's names, many that the corpus lacks, and many ordinary words.
    """
    rng, types = np.random.default_rng(1), dict[str, str]()
    for sentence in load_shuffled_sentences(language):
        for token, tag in zip(sentence.tokens, sentence.tags, strict=True):
            types.setdefault(token, tag[2:])
    words = [word for word in types if len(word) > 2 and romanize_alphanumerics(word).isalpha()]
    listed = {
        word: types[word]
        for word in words
        if types[word] in ("PER", "LOC") and rng.random() < LISTED_NAME_SHARE
    }
    ordinary = [word for word in words if not types[word]]
    word_pairs = rng.choice(ordinary, (SYNTHETIC_NAME_COUNT, 2))
    synthetic = (a[: len(a) // 2 + 1] + b[len(b) // 2 :] for a, b in word_pairs)
    for word in (*rng.choice(ordinary, len(ordinary) // WORDS_PER_FALSE_NAME), *synthetic):
        listed[str(word).title()] = "PER" if rng.random() < SYNTHETIC_PERSON_SHARE else "LOC"
    return [NamePair(word, transliterate_to_ascii(word), name) for word, name in listed.items()]


def build_base_retriever(corpus: PublicCorpus) -> CalibratedRetriever:
    """Build the `plus` retriever for the language of `corpus`."""
    code = corpus.language
    sources = GazetteerConfig(code, with_wikipedia=corpus.wikipedia).load_data(DOWNLOADS).sources
    if code in NAME_LIST_LANGUAGES:
        names = _build_noisy_name_list(code)
        sources = replace(sources, kb=sources.kb.merge_pairs(names), pairs=[*sources.pairs, *names])
    return CalibratedRetriever.build(sources, code)


@cache
def load_shuffled_sentences(language: str) -> list[Sentence]:
    """Return the distinct sentences of the corpus of `language`, in a fixed random order."""
    sentences = deduplicate_sentences(load_public_corpora()[language].read_sentences(DOWNLOADS))
    return [sentences[index] for index in np.random.default_rng(1).permutation(len(sentences))]


def sample_corpus(corpus: PublicCorpus, token_budget: int) -> list[Sentence]:
    """Return about `token_budget` tokens, mostly of sentences with entities."""
    sample, empty_count = list[Sentence](), 0
    for sentence in load_shuffled_sentences(corpus.language):
        allows_empty = empty_count < EMPTY_SENTENCE_RATIO * (len(sample) - empty_count)
        has_room = token_budget > 0 and len(sentence.tokens) in SENTENCE_LENGTHS
        if has_room and (sentence.mentions or allows_empty):
            sample.append(sentence)
            empty_count += not sentence.mentions
            token_budget -= len(sentence.tokens)
    return sample
