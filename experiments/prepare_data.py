"""Fetch a language's corpus, and write its sample, its spare sentences or its official splits.

The sample is the sentences that the folds divide, drawn to the size of the paper's corpus.
"""

from itertools import chain

import numpy as np

from softgaz.corpus import (
    STANDARD_TYPES,
    TYPE_ALIASES,
    Sentence,
    count_entity_types,
    deduplicate_sentences,
    require_entities,
    write_corpus,
)
from softgaz.formats.corpora.lorelei import read_lorelei_pack
from softgaz.formats.corpora.reader import read_corpus
from softgaz.formats.options import ReaderOptions
from softgaz.storage.manifest import write_record
from softgaz.utils.errors import InputError
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger
from study.languages import Language, resolve_file
from study.splits import SPLIT_SEED
from study.steps import CORPUS_PART_KEYS, LanguageExperiment, build_language_parser

MIN_SPARE_SENTENCES, MAX_SPARE_SENTENCES = 40, 2000


def read_files(language: Language, names: list[str]) -> list[Sentence]:
    """Read the corpus files `names`, with the reader options of `language`."""
    options = ReaderOptions(language.encoding, tuple(language.split_after), language.drop_broken)
    return [sentence for name in names for sentence in read_corpus(resolve_file(name), options)]


def draw_sample(language: Language) -> tuple[list[Sentence], list[Sentence]]:
    """Return the sample and the spare sentences. Only the text decides, never the tags."""
    rng, seen_keys = np.random.default_rng(SPLIT_SEED), set[tuple[str, ...]]()

    def shuffle(sentences: list[Sentence]) -> list[Sentence]:
        return [sentences[index] for index in rng.permutation(len(sentences))]

    if language.lorelei:
        corpus = read_lorelei_pack(resolve_file(language.lorelei))
    else:
        corpus = read_files(language, language.corpus)
    groups = (
        read_files(language, language.draw_first),
        corpus,
        read_files(language, language.never_draw),
    )
    first, rest, excluded = (shuffle(deduplicate_sentences(group, seen_keys)) for group in groups)
    if language.size is None:
        return first + rest + excluded, []
    spare = rest[max(language.size - len(first), 0) :] + excluded
    spare_only = shuffle(
        deduplicate_sentences(read_files(language, language.spare_only), seen_keys)
    )
    spare += spare_only[: max(MAX_SPARE_SENTENCES - len(spare), 0)]
    return (first + rest)[: language.size], shuffle(spare)[:MAX_SPARE_SENTENCES]


def main() -> None:
    """Write one part of a corpus. The official splits keep all their entity types."""
    parser = build_language_parser(__doc__)
    parser.add_argument("--part", choices=list(CORPUS_PART_KEYS), default="sample")
    arguments = parser.parse_args()
    experiment, part = LanguageExperiment.from_arguments(arguments), arguments.part
    step, language = experiment.plan_corpus(part), experiment.language
    source_name = experiment.options.user_corpus or f"the {language.name} corpus"
    step.start(arguments)
    dropped = {}
    if part == "official":
        splits = [read_files(language, [name]) for name in language.official]
    else:
        drawn = draw_sample(language)[part == "spare"]
        type_counts = sorted(count_entity_types(drawn).items())
        dropped = {name: count for name, count in type_counts if name not in TYPE_ALIASES}
        splits = [[sentence.filter_types(STANDARD_TYPES) for sentence in drawn]]
    count = len(sentences := list(chain(*splits)))
    if part == "spare" and count < MIN_SPARE_SENTENCES:
        raise InputError(f"{source_name} leaves {count} spare sentences, too few to choose on")
    if count < language.folds:
        raise InputError(
            f"{source_name} has {count} distinct sentences, fewer than the {language.folds} folds"
        )
    label = f"{experiment.code} {part}"
    if dropped:
        counts = ", ".join(f"{n} {name}" for name, n in dropped.items())
        logger.info(f"{label}: only {', '.join(STANDARD_TYPES)} are kept. Dropped: {counts}")
    require_entities(sentences, source_name)
    with step.write_output() as target:
        write_corpus(target, sentences)
        record = {"sizes": list(map(len, splits)), "folds": language.folds, "dropped": dropped}
        write_record(target.with_suffix(".json"), "corpus", record)
    logger.info(f"{label}: {count:,} sentences")


if __name__ == "__main__":
    with handle_cli_errors():
        main()
