"""Train a base model on the open corpora, and write it into the package."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from softgaz.batches import Example
from softgaz.checkpoint import save_model
from softgaz.corpus import STANDARD_TYPES
from softgaz.crf import Model
from softgaz.encoders.encoder import TransformerEncoder
from softgaz.gazetteer import Gazetteer
from softgaz.plus.context_stats import has_capitalization
from softgaz.plus.featurizer import CorpusStats
from softgaz.plus.settings import PlusSettings
from softgaz.resources.corpora import list_base_corpora
from softgaz.storage.arrays import save_parameters
from softgaz.storage.atomic import write_atomically
from softgaz.storage.manifest import write_manifest
from softgaz.trainers.base import BASES_DIRECTORY
from softgaz.trainers.featurize import ExampleBuilder, encode_examples
from softgaz.trainers.stages import AuxiliaryCorpus, Stage, StageData, run_stages
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger
from softgaz.utils.progress import iter_chunks
from study.base_corpora import (
    BASE_GAZETTEERS,
    load_shuffled_sentences,
    sample_corpus,
)
from study.methods import BASE_ENCODER

BASE_LICENCE = "CC BY-SA 4.0"  # the strictest of the corpora's
BASE_SETTINGS = PlusSettings(
    epochs=3,
    batch_size=32,
    false_negative_cost=1.5,
    word_dropout=0,
    mention_swap_rate=0,
    lowercase_rate=0,
    delexicalize_rate=0.85,
    gazetteer_dropout=0.1,
    encoder_sentence_dropout=0.3,
    max_borrowed_features=15_000,
)
TRAINING_TOKENS_PER_CORPUS = 30_000
EXTRA_TEXT_SENTENCES = 3000  # of each corpus, which only add to its statistics
# The shares of a corpus that simulate the capitalization of other languages,
CASELESS_SHARE, OVERCAPITALIZED_SHARE = 0.2, 0.3
# and that simulate a user with no raw text, or with only a few sentences.
NO_TEXT_SHARE, SMALL_TEXT_SHARE, SMALL_TEXT_SENTENCES = 0.1, 0.15, 100
MIN_TITLE_SHARE = 0.3  # of a word's occurrences that precede a person's name
TITLE_CAPITALIZATION_RATE, WORD_CAPITALIZATION_RATE = 0.7, 0.02


def _build_overcapitalizer(examples: Sequence[Example]) -> Callable[[str], str]:
    """Many languages capitalize titles, and some other words that are not names."""
    rng = np.random.default_rng(1)
    word_counts = Counter(t for e in examples for t in e.tokens if t.islower() and len(t) > 3)
    name_words = {t for e in examples for m in e.mentions for t in e.tokens[m.start : m.end]}
    people = ((e, m) for e in examples for m in e.mentions if m.type == "PER" and m.start)
    title_counts = Counter(e.tokens[m.start - 1] for e, m in people)

    def get_rate(word: str) -> float:
        is_title = title_counts[word] >= MIN_TITLE_SHARE * word_counts[word]
        return TITLE_CAPITALIZATION_RATE if is_title else WORD_CAPITALIZATION_RATE

    capitalized = {w for w in word_counts if w not in name_words and rng.random() < get_rate(w)}
    return lambda token: token.title() if token in capitalized else token


def simulate_conditions(
    language: str, examples: Sequence[Example], columns: Sequence[str]
) -> Iterator[AuxiliaryCorpus]:
    """Split the first `examples` into parts that vary in capitalization and in raw text."""
    token_counts = np.cumsum([len(example.tokens) for example in examples])
    training_count = int(np.searchsorted(token_counts, TRAINING_TOKENS_PER_CORPUS))
    sampled = {tuple(example.tokens) for example in examples}
    text = [s.tokens for s in load_shuffled_sentences(language) if s.tokens not in sampled]
    casings: list[tuple[float, Callable[[str], str]]] = []
    if has_capitalization(examples):
        casings = [(CASELESS_SHARE, str.lower)]
        casings.append((OVERCAPITALIZED_SHARE, _build_overcapitalizer(examples)))
    end = 0
    for share, recase in (*casings, (1 - sum(share for share, _ in casings), str)):
        recased = [replace(e, tokens=list(map(recase, e.tokens))) for e in examples]
        part = recased[end : (end := end + int(share * training_count))]
        no_text_end = int(NO_TEXT_SHARE * len(part))
        small_text_end = int((NO_TEXT_SHARE + SMALL_TEXT_SHARE) * len(part))
        yield AuxiliaryCorpus(part[:no_text_end], CorpusStats.from_examples((), columns), language)
        for chunk in iter_chunks(part[no_text_end:small_text_end], SMALL_TEXT_SENTENCES):
            yield AuxiliaryCorpus(chunk, CorpusStats.from_examples(chunk, columns), language)
        extra_text = [list(map(recase, tokens)) for tokens in text[:EXTRA_TEXT_SENTENCES]]
        stats = CorpusStats.from_examples(recased, columns, extra_text)
        yield AuxiliaryCorpus(part[small_text_end:], stats, language)


def _add_vectors(
    parts: list[AuxiliaryCorpus], encoder: TransformerEncoder
) -> list[AuxiliaryCorpus]:
    encoded = encode_examples(encoder, None, *(part.examples for part in parts))
    return [part._replace(examples=e) for part, e in zip(parts, encoded, strict=True)]


def build_training_data(encoder: TransformerEncoder | None) -> StageData:
    """Return the examples of all the open corpora."""
    parts: list[AuxiliaryCorpus] = []
    for corpus in list_base_corpora():
        builder = ExampleBuilder(Gazetteer.load(BASE_GAZETTEERS / corpus.language))
        sentences = sample_corpus(corpus, 2 * TRAINING_TOKENS_PER_CORPUS)
        (examples,), columns = builder.build_examples(sentences)
        parts += simulate_conditions(corpus.language, examples, columns)
    parts = _add_vectors(parts, encoder) if encoder else parts
    return StageData((), (), columns, auxiliary=parts, types=sorted(STANDARD_TYPES))


def save_base(model: Model, encoder: TransformerEncoder | None, path: Path) -> None:
    """Write `model` in half precision, with its licence and its sources."""
    metadata = {"licence": BASE_LICENCE, "sources": list(map(str, list_base_corpora()))}
    with write_atomically(path) as directory:
        directory.mkdir()
        record = save_model(model, directory)
        rounded = {n: a.astype(np.float16).astype(np.float32) for n, a in model.parameters.items()}
        save_parameters(directory / "weights.npz", rounded)
        record |= {"about": metadata, "encoder": encoder and encoder.record}
        write_manifest(directory, "model", record)


def main() -> None:
    """Train the base that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", choices=["plain", "encoder"])
    name = parser.parse_args().base
    encoder = TransformerEncoder(*BASE_ENCODER) if name == "encoder" else None
    model, _ = run_stages(
        [Stage(BASE_SETTINGS, build_training_data(encoder))],
        on_epoch=lambda _, epoch: logger.info(epoch.format_progress(BASE_SETTINGS.epochs)),
    )
    save_base(model, encoder, BASES_DIRECTORY / name)


if __name__ == "__main__":
    with handle_cli_errors():
        main()
