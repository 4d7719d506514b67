"""Options that several commands share, and parsing."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from softgaz.api.arguments import parse_reader_options
from softgaz.formats.documents.reader import INPUT_FORMATS
from softgaz.formats.options import EMPTY_TEXT_POLICIES, OFFSET_UNITS, ReaderOptions
from softgaz.formats.output.writers import OUTPUT_FORMATS
from softgaz.storage.schema import Record


def parse_positive_int(text: str) -> int:
    """Parse an option's value, which must be 1 or more."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def parse_seed(text: str) -> int:
    """Parse a seed, which may be 0."""
    return 0 if text == "0" else parse_positive_int(text)


def add_path(parser: ArgumentParser, option: str, metavar: str, help_text: str) -> None:
    """Add an `option` whose value is a path."""
    parser.add_argument(option, type=Path, metavar=metavar, help=help_text)


def add_flag(parser: ArgumentParser, option: str, help_text: str) -> None:
    """Add a switch. One called `--no-NAME` sets NAME to false."""
    name = option.removeprefix("--no-")
    action = "store_false" if "--no-" in option else "store_true"
    parser.add_argument(
        option, dest=name.strip("-").replace("-", "_"), action=action, help=help_text
    )


def add_repeated(
    parser: ArgumentParser, option: str, help_text: str, metavar: str = "FILE", **keywords: Any
) -> None:
    """Add an `option` that collects a list: of paths, if `metavar` is FILE."""
    keywords |= {"type": Path if metavar == "FILE" else str, "metavar": metavar}
    parser.add_argument(
        option, action="append", default=[], help=f"{help_text}; may be repeated", **keywords
    )


def add_encoding(parser: ArgumentParser) -> None:
    """Add `--encoding`."""
    parser.add_argument("--encoding", default="utf-8", help="of the input files (default: utf-8)")


def add_reader_options(parser: ArgumentParser) -> None:
    """Add an option for each field of `ReaderOptions`."""
    add_encoding(parser)
    add_text = partial(parser.add_argument, default="")
    add_text("--split-after", metavar="TOKENS", help='tokens that end a sentence, as in ". ? !"')
    add_flag(parser, "--drop-broken", "skip malformed sentences and documents")
    for name, content in (("tag", "gold tags"), ("token", "tokens")):
        add_text(
            f"--{name}-column", metavar="COLUMN", help=f"of the {content}: a name, or a number"
        )
    add_text("--labels", metavar="TAGS", help="the names of numeric tags, as in O,B-PER,I-PER")
    add_repeated(parser, "--text-column", "the column or key of the text (default: text)", "NAME")
    add_text(
        "--offsets", choices=OFFSET_UNITS, help="the unit of span offsets (default: characters)"
    )
    add_text("--empty-texts", choices=EMPTY_TEXT_POLICIES, help="for exported texts without spans")


def pop_reader_options(options: Record) -> ReaderOptions:
    """Remove the fields of `ReaderOptions` from `options`, and return them parsed."""
    return parse_reader_options(
        **{item.name: options.pop(item.name) for item in fields(ReaderOptions)}
    )


def add_types(parser: ArgumentParser, default: str = "all") -> None:
    """Add `--types`, with `default` in its help."""
    parser.add_argument("--types", help=f"entity types to keep, as in PER,LOC (default: {default})")


def add_directory_output(parser: ArgumentParser) -> None:
    """Add `--out` and `--overwrite`."""
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the new directory")
    add_flag(parser, "--overwrite", "replace an earlier run's output")


def add_training_options(parser: ArgumentParser, nargs: str) -> None:
    """Add the options that both papers' `train` commands take."""
    parser.add_argument("files", type=Path, nargs=nargs, default=[], help="annotated sentences")
    add_repeated(parser, "--dev", "the dev set (default: a tenth of a large corpus)")
    add_types(parser)
    parser.add_argument(
        "--epochs", type=parse_positive_int, metavar="N", help="default: the recipe's"
    )
    parser.add_argument("--seed", type=parse_seed, default=1, metavar="N", help="default: 1")
    add_directory_output(parser)
    add_reader_options(parser)


def add_input_format(parser: ArgumentParser) -> None:
    """Add `--input` and the reader's options."""
    help_text = "raw text, one tokenized sentence per line, or one token per row (default: detect)"
    parser.add_argument("--input", choices=INPUT_FORMATS, default="auto", help=help_text)
    add_reader_options(parser)


def add_source_options(parser: ArgumentParser) -> None:
    """Add the model, and the files to tag with their options."""
    parser.add_argument("model", type=Path, help="a model directory")
    help_text = "files or directories (default: standard input)"
    parser.add_argument("files", type=Path, nargs="*", default=[], help=help_text)
    add_repeated(parser, "--keep-column", "a column or key to copy to the output", "NAME")
    add_input_format(parser)


def add_tagging_options(parser: ArgumentParser) -> None:
    """Add the source's options, `--format` and `--out`."""
    add_source_options(parser)
    parser.add_argument("--format", choices=OUTPUT_FORMATS, help="default: by --out, or conll")
    add_path(parser, "--out", "FILE", "default: standard output")


def parse_command(
    parser: ArgumentParser, subparsers: Mapping[str, ArgumentParser], argv: Sequence[str] | None
) -> tuple[str, Record]:
    """Return the command's name and its options, which may be mixed with positional arguments."""
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name not in subparsers:
        parser.parse_args(argv)  # prints the help, the version or an error, and exits
    return name, vars(subparsers[name].parse_intermixed_args(arguments))
