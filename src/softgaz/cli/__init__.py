"""The `softgaz` command: argument parsing and printing."""

import gc
from argparse import ArgumentParser
from collections.abc import Sequence

from softgaz import __version__
from softgaz.cli import commands
from softgaz.cli.options import parse_command
from softgaz.cli.parsers import add_commands
from softgaz.utils.exits import handle_cli_errors

GC_THRESHOLD = 200_000  # a batch's tokens are many objects, and they hold no cycles


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command in `argv`, or else in `sys.argv`."""
    parser = ArgumentParser(
        prog="softgaz", description="Named entity recognition with soft gazetteers."
    )
    parser.add_argument("--version", action="version", version=f"softgaz {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    add_commands(
        lambda name, summary: subparsers.add_parser(name, help=summary, description=summary)
    )
    name, options = parse_command(parser, subparsers.choices, argv)
    gc.set_threshold(GC_THRESHOLD)
    with handle_cli_errors():
        getattr(commands, f"run_{name}")(**options)
