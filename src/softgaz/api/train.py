"""`softgaz train`: configure, load, featurize, plan the stages, train and save."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from softgaz import __version__
from softgaz.api.arguments import (
    AnyPath,
    Paths,
    Strings,
    parse_paths,
    parse_reader_options,
    parse_types,
)
from softgaz.api.evaluate import score_dev_set
from softgaz.api.gazetteer import parse_gazetteer_config, resolve_gazetteer
from softgaz.api.in_memory import Inputs, accept_in_memory
from softgaz.corpus import Sentence, canonicalize_type, count_entity_types
from softgaz.crf import Model
from softgaz.encoders.encoder import TransformerEncoder
from softgaz.formats.names.name_lists import load_names
from softgaz.gazetteer import Gazetteer, build_link_annotator
from softgaz.inference.overrides import NameList
from softgaz.inference.parameters import PROJECTION
from softgaz.model_io import ensure_tagger, load_tagger, save_tagger
from softgaz.pipeline.outputs import DirectoryWriter, open_directory_output
from softgaz.resources.cldr import list_place_pairs
from softgaz.resources.corpora import load_public_corpora
from softgaz.storage.manifest import hash_json, read_record
from softgaz.storage.schema import Record
from softgaz.tagger import Tagger
from softgaz.text.hashing import hash_key
from softgaz.text.normalize import normalize_text
from softgaz.trainers.base import load_base
from softgaz.trainers.config import TrainConfig
from softgaz.trainers.datasets import TrainingCorpora, load_corpora, resolve_auxiliary_corpora
from softgaz.trainers.featurize import ExampleBuilder
from softgaz.trainers.holdout import warn_absent_types
from softgaz.trainers.preparation import TrainingInputs
from softgaz.trainers.pseudo_labels import label_with_teacher
from softgaz.trainers.stages import Stage, run_stages
from softgaz.trainers.teacher import MIN_DISTILLED_TOKENS, is_caseless, load_teacher_encoder
from softgaz.training import EpochResult, Network
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger


def _load_initial_tagger(config: TrainConfig) -> Tagger | None:
    """`--encoder` locates the tagger's own encoder if it has one, and otherwise adds one."""
    if not (tagger := config.initial):
        return None
    if not isinstance(tagger, Tagger):
        has_encoder = read_record(Path(tagger) / "model.json", "model").get("encoder")
        tagger = load_tagger(
            Path(tagger), str(config.encoder) if config.encoder and has_encoder else None
        )
    if not tagger.model.settings.supports_transfer:
        raise InputError("--from takes a model of the plus recipe")
    return tagger


def _select_encoders(
    config: TrainConfig, corpora: TrainingCorpora, encoder: TransformerEncoder | None
) -> tuple[TransformerEncoder | None, TransformerEncoder | None]:
    """Return the encoder that the model keeps, and that of any teacher to be trained."""
    if not config.allows_default_teacher:
        return encoder, None
    text = [*corpora.raw, *(sentence.tokens for sentence in corpora.training)]
    if sum(map(len, corpora.raw)) >= MIN_DISTILLED_TOKENS:
        return encoder, encoder or load_teacher_encoder(text)
    if not text and (language := config.gazetteer_config.language):
        text = [pair.title.split() for pair in list_place_pairs(language.locale)]
    if not encoder and is_caseless(text) and (encoder := load_teacher_encoder(text)):
        logger.info(
            "this script has no capitals, so the model keeps the teacher's encoder, and tags "
            f"slowly. For a fast model, give {MIN_DISTILLED_TOKENS:,} tokens or more with --raw"
        )
    return encoder, None


def _has_labels(config: TrainConfig, corpora: TrainingCorpora) -> bool:
    return bool(corpora.training or corpora.auxiliary or corpora.open_corpus or config.teacher)


def _select_initial_model(
    config: TrainConfig,
    corpora: TrainingCorpora,
    initial: Tagger | None,
    encoder: TransformerEncoder | None,
) -> tuple[Model | None, Record | None]:
    """Return the model to start from, and the metadata of the base that it derives from."""
    model, base = (initial.model, initial.metadata.get("base")) if initial else (None, None)
    if config.starts_from_base:
        model, base = load_base(encoder.record if encoder else None)
    if (
        encoder
        and not _has_labels(config, corpora)
        and not (model and PROJECTION in model.parameters)
    ):
        raise InputError(
            "only FacebookAI/xlm-roberta-base has a pretrained base model. Another encoder needs "
            "annotated sentences, or --with."
        )
    return model, base


def _log_advice(config: TrainConfig, corpora: TrainingCorpora) -> None:
    language = config.gazetteer_config.language
    if (
        language
        and (corpus := load_public_corpora().get(language.code))
        and corpus not in (*config.auxiliary, config.find_open_corpus())
    ):
        logger.info(
            f"there is a public corpus, {corpus}. To train on it too, add --with {language.code}"
        )
    if not (config.initial or corpora.training or corpora.raw):
        logger.info("raw text of the language would help: give a few thousand sentences with --raw")


def _apply_teacher(teacher: Tagger, corpora: TrainingCorpora) -> list[Sentence]:
    """A teacher that lacks one of the student's types would label its mentions as O."""
    teacher_types = {*teacher.types, *map(canonicalize_type, teacher.types)}
    if missing := ", ".join(sorted(count_entity_types(corpora.training).keys() - teacher_types)):
        raise InputError(f"the teacher does not know {missing}. Keep only its types, with --types.")
    return label_with_teacher(teacher.tag, corpora.raw)


def _load_names(
    config: TrainConfig, gazetteer: Gazetteer | None, initial: Tagger | None
) -> NameList | None:
    """Return the names that the model stores: any of `initial`, and then those of `--names`."""
    stored = initial.stored_names if initial else None
    if not config.names:
        return stored
    find_entry = build_link_annotator(gazetteer).find_entry
    names = load_names(config.names, config.reader_options.encoding, (), (), find_entry)
    return stored | names if stored else names


def _build_metadata(
    config: TrainConfig, corpora: TrainingCorpora, gazetteer: Gazetteer | None, inherited: Record
) -> Record:
    """The counts and corpora include the `inherited` ones of a fine-tuned model."""
    training, language = corpora.training, config.gazetteer_config.language
    others = filter(None, [config.find_open_corpus(), *config.auxiliary])
    auxiliary = [f"your file {c.name}" if isinstance(c, Path) else str(c) for c in others]
    gazetteer_metadata = gazetteer.metadata if gazetteer else {}
    earlier_count = inherited.get("earlier_sentences", 0) + inherited.get("training", {}).get(
        "sentences", 0
    )
    return {
        "softgaz": __version__,
        "training": {
            "files": [path.name for path in config.files],
            "sentences": len(training),
            "tokens": sum(len(sentence.tokens) for sentence in training),
            "entities": dict(sorted(count_entity_types(training).items())),
        },
        "earlier_sentences": earlier_count,
        "raw_tokens": inherited.get("raw_tokens", 0) + sum(map(len, corpora.raw)),
        "corpora": list(dict.fromkeys([*inherited.get("corpora", ()), *auxiliary])),
        "language": language.name
        if language
        else gazetteer_metadata.get("language") or inherited.get("language"),
        "gazetteer": gazetteer and gazetteer.method,
        "families": config.families
        or inherited.get("families")
        or config.build_settings().families,
        "sources": gazetteer_metadata.get("sources", []),
    }


def _train_with_checkpoints(
    stages: Sequence[Stage],
    initial: Model | None,
    build_tagger: Callable[[Model, Record], Tagger],
    output: DirectoryWriter,
) -> Model:
    def on_epoch(network: Network, epoch: EpochResult) -> None:
        if epoch.is_checkpoint:
            tagger = build_tagger(network.export_model(), {"unfinished": True})
            output.write_checkpoint(partial(save_tagger, tagger, checkpoint=output.last_saved))
        logger.info(epoch.format_progress(network.settings.epochs))

    if (data := stages[-1].data).training:
        validation = f", validating on {len(data.validation):,}" if data.validation else ""
        logger.info(f"training on {len(data.training):,} sentences{validation}")
        logger.info(
            f"if interrupted, {output.checkpoint_lock.path} will hold the last checkpoint (*)"
        )
    return run_stages(stages, initial, on_epoch)[0]


def _run_training(config: TrainConfig, output: DirectoryWriter) -> Tagger:
    initial = _load_initial_tagger(config)
    inherited, encoder = (initial.metadata, initial.encoder) if initial else ({}, None)
    encoder = encoder or (TransformerEncoder(str(config.encoder)) if config.encoder else None)
    corpora = load_corpora(config, initial.tokenizer if initial else None)
    encoder, teacher_encoder = _select_encoders(config, corpora, encoder)
    if config.epochs and not (teacher_encoder or _has_labels(config, corpora)):
        raise InputError(
            "--epochs needs annotated sentences, --with, or a teacher and "
            f"{MIN_DISTILLED_TOKENS:,} tokens of raw text"
        )
    initial_model, base = _select_initial_model(config, corpora, initial, encoder)
    _log_advice(config, corpora)
    pseudo_labeled = (
        _apply_teacher(ensure_tagger(config.teacher), corpora) if config.teacher else []
    )
    gazetteer = resolve_gazetteer(config.gazetteer, config.gazetteer_config, config.recipe)
    gazetteer = gazetteer or (initial.gazetteer if initial else None)
    metadata = _build_metadata(config, corpora, gazetteer, inherited)

    builder = ExampleBuilder(gazetteer, metadata["families"])
    vectors_path = output.lock.make_workspace() / "vectors.npy"
    names = _load_names(config, gazetteer, initial)
    metadata["stored_names"] = len(names.listed) + len(names.corrections.edits) if names else 0
    inputs = TrainingInputs(config, corpora, builder, encoder, vectors_path, names)
    if teacher_encoder:
        stages, initial_model, titles = inputs.plan_distillation(teacher_encoder)
        metadata["teacher"] = teacher_encoder.record["name"]
    else:
        stages, initial_model, titles = inputs.plan_training(initial_model, pseudo_labeled)
    taught_count = len(stages[-1].data.pseudo_labeled if teacher_encoder else pseudo_labeled)
    metadata |= {"base": base, "taught_sentences": taught_count}

    entities = {
        hash_key(normalize_text(s.get_text(m))) for s in corpora.training for m in s.mentions
    }
    entities.update(initial.training_entities or () if initial else ())

    title_hashes = {*map(hash_key, titles), *(initial.title_hashes if initial else ())}

    def build_tagger(model: Model, extra_metadata: Record) -> Tagger:
        tokenizer = replace(corpora.tokenizer, known_words=())
        return Tagger(
            model,
            gazetteer,
            metadata | extra_metadata,
            entities,
            encoder,
            tokenizer,
            title_hashes,
            names,
        )

    model = _train_with_checkpoints(stages, initial_model, build_tagger, output)
    warn_absent_types(config.types, model.vocabulary.types)
    is_restricted = inherited.get("kept_types") if initial else not corpora.training
    results: Record = {
        "kept_types": config.types or (list(model.vocabulary.types) if is_restricted else [])
    }
    if corpora.dev:
        scores = score_dev_set(build_tagger(model, results), corpora.dev)
        results["dev"] = scores | {"chose": bool(stages[-1].data.validation)}
    return build_tagger(model, results)


@accept_in_memory("files", "dev", "raw")
def train(
    files: Inputs = None,
    out: AnyPath | None = None,
    *,
    dev: Inputs = None,
    lang: str | None = None,
    raw: Inputs = None,
    with_: Paths = None,
    from_: AnyPath | Tagger | None = None,
    base: bool = True,
    gazetteer: AnyPath | Gazetteer | None = None,
    links: Paths = None,
    pivot: Paths = None,
    kb: AnyPath | None = None,
    columns: Strings = None,
    wikipedia: bool = True,
    encoder: AnyPath | None = None,
    teacher: AnyPath | Tagger | bool | None = None,
    open_corpus: bool = True,
    names: AnyPath | Mapping[str, str] | None = None,
    recipe: str = "plus",
    families: str | None = None,
    types: Strings = None,
    epochs: int | None = None,
    seed: int = 1,
    overwrite: bool = False,
    **reader_options: Any,
) -> Tagger:
    """Train a tagger on the annotated `files`, store it in the directory `out`, and return it.

    The keywords are the options of `softgaz train`.
    """
    if out is None:
        raise TypeError("train() needs `out`, the directory to create")
    options = parse_reader_options(**reader_options)
    config = TrainConfig(
        files=parse_paths(files),
        dev_files=parse_paths(dev),
        raw_files=parse_paths(raw),
        auxiliary=resolve_auxiliary_corpora(parse_paths(with_)),
        initial=from_,
        teacher=None if isinstance(teacher, bool) else teacher,
        encoder=encoder,
        gazetteer=gazetteer,
        names=names,
        gazetteer_config=parse_gazetteer_config(
            lang, links, pivot, kb, columns, options.encoding, wikipedia=wikipedia
        ),
        reader_options=options,
        recipe=recipe,
        families=families,
        types=parse_types(types),
        epochs=epochs,
        seed=seed,
        use_base=base,
        use_teacher=teacher is not False,
        use_open_corpus=open_corpus,
    )
    with open_directory_output(
        Path(out), "model", config.list_inputs(), overwrite=overwrite
    ) as output:
        tagger = _run_training(config, output)
        output.write_final(partial(save_tagger, tagger, checkpoint=output.last_saved))
        checksum = hash_json(read_record(output.lock.path / "model.json", "model"))
        return replace(tagger, directory=output.lock.path, checksum=checksum)
