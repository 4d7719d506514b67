"""Loading all the training text, so that input errors precede any slow work."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from softgaz.corpus import Sentence, Sentences
from softgaz.formats.corpora.reader import read_corpora, read_corpus
from softgaz.formats.documents.reader import DocumentReader
from softgaz.formats.file_discovery import discover_files
from softgaz.formats.options import ReaderOptions
from softgaz.resources.cldr import ISO_639_3_LENGTH, resolve_language_code
from softgaz.resources.corpora import (
    MASAKHANER_NAME,
    PublicCorpus,
    list_masakhaner_corpora,
    load_public_corpora,
)
from softgaz.resources.download import group_downloads
from softgaz.text.tokenizer import Tokenizer
from softgaz.trainers.config import TrainConfig
from softgaz.trainers.corpus_sampling import sample_auxiliary_corpora
from softgaz.trainers.holdout import select_entities, split_dev_set
from softgaz.trainers.pseudo_labels import sample_evenly_spaced, select_raw_sentences
from softgaz.trainers.type_typos import warn_type_typos
from softgaz.utils.cache import get_cache_directory
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger
from softgaz.vocabulary import collect_entity_types

MAX_UNSPLIT_CORPUS_SIZE = 300  # sentences or entities: a tenth of them would measure nothing
MAX_OPEN_CORPUS_TOKENS = 60_000


class TrainingCorpora(NamedTuple):
    """The tokenized text of a training run."""

    training: list[Sentence]
    dev: list[Sentence]
    raw: Sentences
    auxiliary: list[list[Sentence]]
    open_corpus: list[Sentence]  # a public one in the same language
    tokenizer: Tokenizer


def _find_public_corpora(name: str) -> list[PublicCorpus]:
    if name.lower() == MASAKHANER_NAME:
        return list_masakhaner_corpora()
    if corpus := load_public_corpora().get(resolve_language_code(name) or ""):
        return [corpus]
    raise InputError(
        f"--with {name}: no such file, and no language with a public corpus. `softgaz languages` "
        f"lists those that have one, and `--with {MASAKHANER_NAME}` selects all of MasakhaNER."
    )


def resolve_auxiliary_corpora(paths: Sequence[Path]) -> list[Path | PublicCorpus]:
    """Resolve the values of `--with`. A language code wins over a directory of that name."""
    corpora: list[Path | PublicCorpus] = []
    for path, name in zip(paths, map(str, paths), strict=True):
        is_code = name.lower() == MASAKHANER_NAME or (
            len(name) <= ISO_639_3_LENGTH and name.isalpha()
        )
        is_path = path.exists() and not (is_code and path.is_dir())
        corpora += [
            c for c in ([path] if is_path else _find_public_corpora(name)) if c not in corpora
        ]
    return corpora


def _read_auxiliary_corpora(config: TrainConfig) -> Iterator[list[Sentence]]:
    public = [corpus for corpus in config.auxiliary if isinstance(corpus, PublicCorpus)]
    for licence in dict.fromkeys(corpus.licence for corpus in public):
        group = [corpus for corpus in public if corpus.licence == licence]
        description = str(group[0]) if len(group) == 1 else f"{len(group)} corpora ({licence})"
        restriction = ". That bars commercial use of the model" if "NC" in licence else ""
        logger.info(f"also training on {description}{restriction}")
    for corpus in config.auxiliary:
        if isinstance(corpus, PublicCorpus):
            yield corpus.read_sentences(get_cache_directory())
        else:
            yield select_entities(read_corpus(corpus, config.reader_options), (), [corpus])


def _read_open_corpus(config: TrainConfig, annotated: Sequence[Sentence]) -> list[Sentence]:
    if not (corpus := config.find_open_corpus()):
        return []
    logger.info(f"also training on {corpus}. To omit it, add --no-open-corpus")
    try:
        sentences = corpus.read_sentences(get_cache_directory())
    except InputError as error:
        raise InputError(f"{error}\nTo continue without it, add --no-open-corpus.") from None
    annotated_keys = {sentence.key for sentence in annotated}
    sentences = [sentence for sentence in sentences if sentence.key not in annotated_keys]
    token_count = sum(len(sentence.tokens) for sentence in sentences)
    return sample_evenly_spaced(
        sentences, MAX_OPEN_CORPUS_TOKENS * len(sentences) // max(token_count, 1)
    )


def _read_raw_text(
    config: TrainConfig, tokenizer: Tokenizer, annotated: Sequence[Sentence]
) -> Sentences:
    given = config.reader_options
    options = ReaderOptions(
        given.encoding, drop_broken=given.drop_broken, text_column=given.text_column
    )
    passages = DocumentReader(
        discover_files(config.raw_files, drop_broken=given.drop_broken), options=options
    ).read_passages(tokenizer)
    if not (sentences := select_raw_sentences(passages, annotated)):
        logger.warning(f"{config.raw_files[0]} has no usable sentence")
    return sentences


@group_downloads()
def load_corpora(config: TrainConfig, tokenizer: Tokenizer | None) -> TrainingCorpora:
    """Read the text that `config` names. `tokenizer` is that of any model to fine-tune."""
    sentences, tokenizer = read_corpora(config.files, config.reader_options, tokenizer)
    warn_type_typos(sentences)
    training = select_entities(sentences, config.types, config.files)
    if any(
        tokenizer.is_hidden(t)
        for s in training
        for m in s.mentions
        for t in s.tokens[m.start : m.end]
    ):
        tokenizer = replace(tokenizer, hides_handles=False)
    dev, _ = read_corpora(config.dev_files, config.reader_options, tokenizer, adapt_tokenizer=False)
    dev = select_entities(dev, config.types, config.dev_files)
    training, dev = split_dev_set(training, dev, config.seed, MAX_UNSPLIT_CORPUS_SIZE)
    if training:
        collect_entity_types(training)  # rejects too many types
    raw = _read_raw_text(config, tokenizer, training + dev) if config.raw_files else []
    dev_keys = {sentence.key for sentence in dev}
    auxiliary = [
        [s for s in corpus if s.key not in dev_keys] for corpus in _read_auxiliary_corpora(config)
    ]
    if auxiliary := list(filter(None, auxiliary)):
        target_text = [*raw, *(sentence.tokens for sentence in training)]
        auxiliary = sample_auxiliary_corpora(auxiliary, target_text, config.seed)
    open_corpus = _read_open_corpus(config, [*training, *dev])

    def clean(sentences: list[Sentence]) -> list[Sentence]:
        return [replace(s, tokens=tuple(tokenizer.clean_tokens(s.tokens))) for s in sentences]

    raw, auxiliary = list(map(tokenizer.clean_tokens, raw)), list(map(clean, auxiliary))
    return TrainingCorpora(
        clean(training), clean(dev), raw, auxiliary, clean(open_corpus), tokenizer
    )
