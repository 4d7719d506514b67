"""The `softgaz-codemixed` command: build vectors, train the tagger, and tag tweets."""

from argparse import ArgumentParser
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from codemixed.fire import read_fire
from codemixed.pretrain import build_vectors
from codemixed.settings import WindowSettings
from codemixed.tagger import WINDOW_MODEL_FORMAT, WindowTagger
from codemixed.vectors import TABLE_NAMES, VECTOR_LANGUAGES, Vectors
from softgaz.api.arguments import parse_types
from softgaz.api.tag import open_source
from softgaz.cli.commands import print_lines
from softgaz.cli.options import (
    add_directory_output,
    add_path,
    add_reader_options,
    add_repeated,
    add_tagging_options,
    add_training_options,
    parse_command,
    pop_reader_options,
)
from softgaz.corpus import Sentence, count_entity_types
from softgaz.formats.corpora.reader import read_corpora, read_corpus
from softgaz.formats.output.writers import build_writer, resolve_output_format
from softgaz.pipeline.batch import write_tagged
from softgaz.pipeline.output_paths import check_not_input
from softgaz.pipeline.outputs import open_directory_output
from softgaz.pipeline.stages import Pipeline
from softgaz.score import format_scores, score_tags
from softgaz.storage.schema import Record
from softgaz.trainers.holdout import select_entities, split_dev_set, warn_absent_types
from softgaz.training import EpochResult
from softgaz.utils.cache import get_cache_directory
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger


def _run_vectors(out: Path, exclude: list[Path], *, overwrite: bool, **options: Any) -> None:
    reader_options = pop_reader_options(options)
    text_files = {language: options[language] for language in VECTOR_LANGUAGES}
    vector_files = {name: path for name in TABLE_NAMES if (path := options[name.replace("-", "_")])}
    inputs = [*chain(*text_files.values()), *vector_files.values(), *exclude]
    with open_directory_output(out, "vectors", inputs, overwrite=overwrite) as output:
        annotated = [tweet for path in exclude for tweet in read_corpus(path, reader_options)]
        sources = get_cache_directory(), text_files, vector_files, annotated
        vectors, report = build_vectors(*sources, reader_options.encoding)
        output.write_final(lambda directory: vectors.save(directory, "vectors", {"report": report}))
    print_lines(f"The vectors are in {out}")


def _run_train(
    files: list[Path], dev: list[Path], vectors: Path, out: Path, **options: Any
) -> None:
    reader_options, types = pop_reader_options(options), parse_types(options["types"])
    settings = WindowSettings(
        epochs=options["epochs"] or WindowSettings.epochs, seed=options["seed"]
    )

    def read_tweets(path: Path) -> list[Sentence]:
        if options["annotations"]:
            return read_fire(path, options["annotations"], reader_options.encoding)
        return read_corpus(path, reader_options)

    def on_epoch(epoch: EpochResult) -> None:
        if epoch.is_checkpoint:
            output.write_checkpoint(tagger.save)
        logger.info(epoch.format_progress(settings.epochs))

    inputs = [*files, *dev, vectors]
    with open_directory_output(
        out, WINDOW_MODEL_FORMAT, inputs, overwrite=options["overwrite"]
    ) as output:
        training = select_entities(chain(*map(read_tweets, files)), types, files)
        validation = select_entities(read_corpora(dev, reader_options)[0], types, dev)
        training, validation = split_dev_set(training, validation, settings.seed)
        warn_absent_types(types, count_entity_types(training))
        tagger = WindowTagger.from_training_data(settings, Vectors.load(vectors)[0], training)
        tagger.fit(training, validation, on_epoch)
        output.write_final(tagger.save)
    scores = score_tags([s.tags for s in validation], tagger.tag([s.tokens for s in validation]))
    title = f"Scores on the {len(validation):,} dev tweets, which also chose the epoch:"
    print_lines(title, format_scores(scores), f"The model is in {out}")


def _run_tag(model: Path, out: Path | None, format: str | None, **options: Any) -> None:
    source = open_source(**options, jobs=1, is_streaming=True, unwrap=False)
    check_not_input(out, [*source.reader.files, model])
    writer = build_writer(resolve_output_format(out, format), source.reader.kept_columns)
    pipeline = Pipeline(WindowTagger.load(model), is_pretokenized=options["input"] == "tokens")
    write_tagged(source, pipeline, writer, out)


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command in `argv`, or else in `sys.argv`."""
    root = ArgumentParser(prog="softgaz-codemixed", description="Entities in Hindi-English tweets.")
    subparsers = root.add_subparsers(required=True, metavar="COMMAND")

    parser = subparsers.add_parser("vectors", help="train skip-gram vectors and the transliterator")
    for language in VECTOR_LANGUAGES:
        add_repeated(parser, f"--{language}", "monolingual text (default: download public text)")
    for name in TABLE_NAMES:
        add_path(parser, f"--{name}", "FILE", "vectors in word2vec's format")
    add_repeated(parser, "--exclude", "annotated tweets to remove from the text")
    add_directory_output(parser)
    add_reader_options(parser)

    add_training_options(parser := subparsers.add_parser("train", help="train a tagger"), "+")
    add_path(parser, "--annotations", "FILE", "the FIRE 2016 annotations for a file of raw tweets")
    parser.add_argument("--vectors", type=Path, required=True, metavar="DIR", help="from `vectors`")

    add_tagging_options(
        subparsers.add_parser("tag", help="tag raw tweets, tokenized lines or CoNLL")
    )
    name, options = parse_command(root, subparsers.choices, argv)
    commands: Record = {"vectors": _run_vectors, "train": _run_train, "tag": _run_tag}
    with handle_cli_errors():
        commands[name](**options)
