"""`softgaz stats`: validating a corpus and counting its contents."""

from pathlib import Path

from softgaz.corpus import count_entity_types, deduplicate_sentences, require_entities
from softgaz.formats.corpora.reader import read_corpus
from softgaz.formats.options import ReaderOptions
from softgaz.storage.schema import Record
from softgaz.trainers.type_typos import warn_type_typos


def compute_corpus_summary(path: Path, options: ReaderOptions) -> Record:
    """Return what `softgaz stats --json` prints."""
    require_entities(sentences := read_corpus(path, options), path)
    warn_type_typos(sentences)
    return {
        "sentences": len(sentences),
        "tokens": sum(len(sentence.tokens) for sentence in sentences),
        "longest_sentence": max(len(sentence.tokens) for sentence in sentences),
        "repeated_sentences": len(sentences) - len(deduplicate_sentences(sentences)),
        "entities": dict(sorted(count_entity_types(sentences).items())),
    }
