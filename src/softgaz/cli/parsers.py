"""The arguments of each `softgaz` command."""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

from softgaz.cli.options import (
    add_directory_output,
    add_encoding,
    add_flag,
    add_input_format,
    add_path,
    add_reader_options,
    add_repeated,
    add_source_options,
    add_tagging_options,
    add_training_options,
    add_types,
    parse_positive_int,
    parse_seed,
)
from softgaz.registry import FAMILY_SETS, RECIPES, RETRIEVERS
from softgaz.storage.schema import Record

type _AddCommand = Callable[[str, str], ArgumentParser]


def _add_columns(parser: ArgumentParser) -> None:
    help_text = "the role of each column in a file of names, as in id,name,english,type"
    parser.add_argument("--columns", metavar="ROLES", help=help_text)


def _add_gazetteer_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--lang", help="download this language's name pairs: an ISO 639 code or name"
    )
    add_flag(parser, "--no-wikipedia", "do not download the titles of that language's Wikipedia")
    add_repeated(parser, "--links", "name pairs, a typed list of names, or a ParaNames dump")
    add_repeated(parser, "--pivot", "a related language's name pairs")
    add_path(parser, "--kb", "FILE", "the knowledge base (default: download the open one)")
    _add_columns(parser)
    parser.add_argument("--recipe", choices=list(RECIPES), default="plus", help="default: plus")


def _add_moved_encoder(parser: ArgumentParser) -> None:
    parser.add_argument("--encoder", metavar="NAME", help="the model's encoder, if it has moved")


def _add_prediction_options(parser: ArgumentParser) -> None:
    _add_moved_encoder(parser)
    add_path(parser, "--names", "FILE", "a typed list of names, or an edited entity table")
    _add_columns(parser)


def _add_batch_options(parser: ArgumentParser) -> None:
    _add_prediction_options(parser)
    help_text = "worker processes (default: all cores, if the input is large)"
    parser.add_argument("--jobs", type=parse_positive_int, metavar="N", help=help_text)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def _add_main_commands(add_command: _AddCommand) -> None:
    add_training_options(parser := add_command("train", "train a tagger"), "*")
    add_repeated(parser, "--raw", "unlabeled text of the language: a file or a directory")
    help_text = "an auxiliary corpus: a file, a language with a public corpus, or masakhaner"
    add_repeated(parser, "--with", help_text, "CORPUS", dest="with_")
    parser.add_argument(
        "--from", dest="from_", type=Path, metavar="MODEL", help="fine-tune this model"
    )
    add_flag(parser, "--no-base", "train from scratch, without the pretrained base model")
    _add_gazetteer_options(parser)
    add_path(parser, "--gazetteer", "DIR", "a gazetteer that is already built")
    parser.add_argument("--families", choices=list(FAMILY_SETS), help="default: the recipe's")
    parser.add_argument(
        "--encoder", metavar="NAME", help="add a frozen Hugging Face encoder's vectors"
    )
    add_path(parser, "--teacher", "MODEL", "distill this model, by its labels for the raw text")
    add_flag(parser, "--no-teacher", "use neither the default teacher, XLM-R, nor an open corpus")
    add_path(
        parser, "--names", "FILE", "an edited entity table or a name list, to store and train on"
    )
    add_flag(parser, "--no-open-corpus", "do not train on the language's own open corpus")

    add_tagging_options(
        parser := add_command("tag", "tag text, documents, directories or a corpus")
    )
    add_path(parser, "--out-dir", "DIR", "write a file for each input, and resume an earlier run")
    add_flag(parser, "--gzip", "compress the files of --out-dir")
    add_flag(parser, "--no-tokens", "omit tokens and tags from JSON")
    _add_batch_options(parser)

    add_source_options(parser := add_command("entities", "count the entities that a text mentions"))
    add_path(
        parser, "--out", "FILE", ".csv, .html, .json, .geojson or .graphml (default: print CSV)"
    )
    help_text = (
        "count by this column of the documents; DATES:month counts a column's dates by month"
    )
    parser.add_argument("--by", metavar="COLUMN", help=help_text)
    add_types(parser, "all but dates")
    _add_batch_options(parser)

    add_tagging_options(parser := add_command("suggest", "select the sentences to annotate next"))
    parser.add_argument(
        "--count", type=parse_positive_int, default=100, metavar="N", help="default: 100"
    )
    files: Record = {
        "type": Path,
        "nargs": "+",
        "action": "append",
        "default": [],
        "metavar": "FILE",
    }
    parser.add_argument("--exclude", help="sentences that are already annotated", **files)
    add_flag(parser, "--random", "draw a random sample instead, as for a test set")
    parser.add_argument("--seed", type=parse_seed, metavar="N", help="for --random (default: 1)")
    add_flag(parser, "--overwrite", "replace an existing file at --out")
    _add_batch_options(parser)

    parser = add_command("check", "list the annotations that are most likely to be wrong")
    parser.add_argument("files", type=Path, nargs="+", help="annotated sentences")
    parser.add_argument("--lang", help="also use this language's gazetteer")
    add_path(parser, "--gazetteer", "DIR", "or a gazetteer that is already built")
    add_flag(parser, "--no-teacher", "do not use XLM-R for a script without capitals")
    add_path(parser, "--out", "FILE.html", "show each suspected error in its sentence")
    _add_json(parser)
    add_reader_options(parser)

    parser = add_command("evaluate", "measure a model on annotated sentences")
    parser.add_argument("model", type=Path, help="a model directory")
    parser.add_argument("files", type=Path, nargs="+", help="annotated sentences")
    add_path(parser, "--against", "MODEL", "test the difference from this model")
    add_path(parser, "--out", "FILE.html", "write a report of every error")
    add_types(parser, "the model's")
    _add_prediction_options(parser)
    _add_json(parser)
    add_reader_options(parser)


def add_commands(add_command: _AddCommand) -> None:
    """Define all commands. `add_command` takes a name and a summary, and returns a parser."""
    _add_main_commands(add_command)
    _add_json(parser := add_command("info", "show a model's metadata"))
    parser.add_argument("model", type=Path, help="a model directory")
    _add_json(
        add_command("languages", "list the languages that have name pairs or a public corpus")
    )

    _add_gazetteer_options(parser := add_command("gazetteer", "train a retriever and index a KB"))
    help_text = "default: plus; for --recipe paper, pbel-supervised"
    parser.add_argument("--method", choices=list(RETRIEVERS), help=help_text)
    add_directory_output(parser)
    add_encoding(parser)

    parser = add_command("explain", "show each span's candidates and the features that they give")
    parser.add_argument("model", type=Path, help="a model directory")
    parser.add_argument("sentence")
    _add_moved_encoder(parser)
    add_flag(parser, "--all", "show every feature family")

    for name, summary in (
        ("stats", "validate a corpus"),
        ("score", "score gold and predicted tags"),
    ):
        _add_json(parser := add_command(name, summary))
        parser.add_argument("file", type=Path, help="or - for standard input")
        add_reader_options(parser)
    add_types(parser)

    parser = add_command("features", "write features as .npy, or export spans and candidates")
    parser.add_argument("file", type=Path, help="a corpus or text")
    add_path(parser, "--gazetteer", "DIR", "the retriever and its KB")
    add_path(parser, "--candidates", "FILE", "use another tool's candidates")
    add_path(parser, "--kb", "FILE", "the KB whose ids --candidates has")
    parser.add_argument("--families", choices=list(FAMILY_SETS), default="all", help="default: all")
    add_path(parser, "--out", "FILE.npy", "the features; FILE.json is written beside it")
    add_path(parser, "--export-spans", "FILE", "write each distinct span")
    add_path(parser, "--export-candidates", "FILE", "write each distinct span with its candidates")
    add_input_format(parser)
    _add_columns(parser)
