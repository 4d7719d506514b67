"""Running each command and printing its result. A command's module is imported when it runs."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import softgaz
from softgaz.api.arguments import parse_types
from softgaz.api.info import read_model_info
from softgaz.cli.options import pop_reader_options
from softgaz.formats.files import has_redirected_input
from softgaz.formats.output.label_errors import format_label_error_lines
from softgaz.pipeline.outputs import write_output
from softgaz.score import format_scores
from softgaz.storage.manifest import wrap_load_errors
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

LANGUAGE_HEADERS = "code,or,language,Wikipedia,link file,CLDR places,pivot,name lists,--with corpus"


def print_lines(*lines: str) -> None:
    """Write `lines` to standard output, as UTF-8."""
    write_output(None, (f"{line}\n" for line in lines))


def _format_table(rows: Iterable[Iterable[object]], **options: Any) -> str:
    from tabulate import tabulate  # slow to import

    return tabulate(rows, tablefmt="plain", **options)


def run_train(**options: Any) -> None:
    """Run `softgaz train`."""
    from softgaz.formats.output.model_summary import format_quality

    print_lines(
        format_quality(softgaz.train(**options).metadata), f"The model is in {options['out']}"
    )


def run_tag(**options: Any) -> None:
    """Run `softgaz tag`."""
    from softgaz.api.tag import tag_files

    tag_files(**options)


def run_entities(**options: Any) -> None:
    """Run `softgaz entities`."""
    from softgaz.formats.output.entity_table import format_csv

    rows = softgaz.entity_table(**options)
    if options["out"]:
        logger.info(f"{options['out']}: {len({row['key'] for row in rows}):,} entities")
    else:
        write_output(None, format_csv(rows))


def run_suggest(
    out: Path | None, files: list[Path], exclude: list[list[Path]], **options: Any
) -> None:
    """Run `softgaz suggest`. If `--exclude` has taken every path, its last is the input."""
    if not files and (group := next((g for g in reversed(exclude) if len(g) > 1), None)):
        if len(group) > 2 or has_redirected_input():
            raise InputError("name the text before --exclude, with - for standard input")
        files = [group.pop()]
    softgaz.suggest(out=out or "-", files=files, exclude=list(chain(*exclude)), **options)


def run_check(*, as_json: bool, **options: Any) -> None:
    """Run `softgaz check`."""
    errors = softgaz.check(**options)
    if as_json:
        print_lines(json.dumps(errors, ensure_ascii=False))
    elif not options["out"]:
        write_output(None, format_label_error_lines(errors))
    logger.info(f"{len(errors):,} annotation(s) to check, the most likely errors first")


def run_evaluate(*, as_json: bool, **options: Any) -> None:
    """Run `softgaz evaluate`."""
    from softgaz.formats.output.report import format_evaluation

    print_lines((json.dumps if as_json else format_evaluation)(softgaz.evaluate(**options)))


def run_info(model: Path, *, as_json: bool) -> None:
    """Run `softgaz info`."""
    from softgaz.formats.output.model_summary import format_model_info

    info = read_model_info(model)
    with wrap_load_errors(model, "model"):
        text = json.dumps(info) if as_json else format_model_info(info)
    print_lines(text)


def run_languages(*, as_json: bool) -> None:
    """Run `softgaz languages`."""
    from softgaz.api.languages import iter_languages

    languages = list(iter_languages())
    rows = (
        ["yes" if value is True else value or "" for value in row.values()] for row in languages
    )
    table = _format_table(rows, headers=LANGUAGE_HEADERS.split(","), disable_numparse=True)
    note = "Any other language works too: its names are matched phonetically in Latin letters."
    print_lines(json.dumps(languages) if as_json else f"{table}\n\n{note}")


def run_gazetteer(**options: Any) -> None:
    """Run `softgaz gazetteer`."""
    gazetteer = softgaz.build_gazetteer(**options)
    sizes = f"{gazetteer.metadata['pairs']:,} pairs, {len(gazetteer.kb):,} names"
    print_lines(f"{options['out']}: {gazetteer.method}, {sizes}")


def run_explain(model: Path, sentence: str, encoder: str | None, *, all: bool) -> None:
    """Run `softgaz explain`."""
    from softgaz.api.explain import explain_sentence

    print_lines(*explain_sentence(softgaz.load(model, encoder), sentence, all_families=all))


def run_stats(file: Path, *, as_json: bool, **options: Any) -> None:
    """Run `softgaz stats`."""
    from softgaz.api.stats import compute_corpus_summary

    summary = compute_corpus_summary(file, pop_reader_options(options))
    rows = [
        (name.replace("_", " "), count) for name, count in summary.items() if name != "entities"
    ]
    rows += [(f"{name} entities", count) for name, count in summary["entities"].items()]
    print_lines(json.dumps(summary) if as_json else _format_table(rows, intfmt=","))


def run_score(file: Path, types: str | None, *, as_json: bool, **options: Any) -> None:
    """Run `softgaz score`."""
    from softgaz.api.score import score_file

    scores = score_file(file, parse_types(types), pop_reader_options(options))
    print_lines(json.dumps(scores) if as_json else format_scores(scores))


def run_features(**options: Any) -> None:
    """Run `softgaz features`."""
    from softgaz.api.features import FeatureExport

    reader_options = pop_reader_options(options)
    if shape := FeatureExport(reader_options=reader_options, **options).run():
        print_lines(f"{options['out']}: {shape[0]:,} tokens x {shape[1]} values")
