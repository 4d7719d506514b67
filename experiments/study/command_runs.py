"""A run of `softgaz train` itself, with its default teacher, on files that a user might have."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from softgaz.api.train import train
from softgaz.batches import Example
from softgaz.corpus import Sentence, Sentences, load_corpus, write_corpus
from softgaz.formats.documents.reader import DocumentReader
from softgaz.storage.schema import Record
from softgaz.tagger import Tagger
from softgaz.text.tokenizer import Tokenizer
from softgaz.trainers.pseudo_labels import select_raw_sentences
from softgaz.utils.log import suppress_logs
from study.examples import RunData
from study.languages import resolve_file, resolve_language
from study.methods import BASE_ENCODER, Method

CASINGS: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "title": str.title,
    "upper": str.upper,
}
SHORT_RAW_SENTENCES = 2000


def _write_examples(path: Path, examples: Sequence[Example]) -> list[Path]:
    write_corpus(path, [Sentence(tuple(e.tokens), tuple(e.mentions)) for e in examples])
    return [path] if examples else []


def _read_news(data: RunData) -> Sentences:
    """It excludes every sentence of the training, dev and test files."""
    reader = DocumentReader(list(map(resolve_file, resolve_language(data.language_code).raw)))
    passages = reader.read_passages(Tokenizer())
    return select_raw_sentences(passages, load_corpus(data.inputs["corpus"]))


def train_by_command(method: Method, seed: int, data: RunData) -> tuple[Tagger, Record]:
    """Return the tagger, and further fields for the run's record.

    For a new language, the training sentences that are not annotated are its raw text.
    """
    annotated, dev = data.training, data.validation
    if method.is_new_language:
        order = np.random.default_rng(seed).permutation(len(data.training)).tolist()
        count = method.sentence_count or 0
        annotated, dev = [data.training[index] for index in order[:count]], ()
        raw: Sentences = [data.training[index].tokens for index in sorted(order[count:])]
        raw = raw[:SHORT_RAW_SENTENCES] if method.trial == "short-raw" else raw
    else:
        raw = _read_news(data)
    with TemporaryDirectory() as name, suppress_logs():
        write_corpus(raw_path := Path(name, "raw.jsonl"), [Sentence(tuple(t)) for t in raw])
        tagger = train(
            _write_examples(Path(name, "train.jsonl"), annotated),
            Path(name, "model"),
            dev=_write_examples(Path(name, "dev.jsonl"), dev),
            raw=raw_path,
            lang=resolve_language(data.language_code).lang,
            gazetteer=data.inputs["gazetteer"].parent,
            encoder="@".join(BASE_ENCODER) if method.trial == "encoder" else None,
            open_corpus=method.trial == "open-corpus",
            epochs=method.settings["epochs"] or None,
            seed=seed,
        )
    return tagger, {"annotated": [len(annotated), sum(len(e.tokens) for e in annotated)]}


def tag_recased(tagger: Tagger, sentences: Sentences) -> dict[str, list[list[str]]]:
    """Return the tags of `sentences` in each of `CASINGS`."""
    return {
        name: tagger.tag([list(map(recase, tokens)) for tokens in sentences])
        for name, recase in CASINGS.items()
    }
