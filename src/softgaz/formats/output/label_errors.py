"""Suspected label errors, as lines of text or as one page."""

import html
from collections.abc import Iterator, Sequence

from softgaz.corpus import Mention
from softgaz.formats.output.page import PAGE_END, format_marked_tokens, format_page_start
from softgaz.storage.schema import Record


def _format_location(error: Record) -> str:
    location = "{file}:{line}".format_map(error) if error["file"] else "input"
    return location if error["task"] is None else f"{location}: task {error['task']}"


def format_label_error_lines(errors: Sequence[Record]) -> Iterator[str]:
    """Yield a line for each of `errors`."""
    template = "{}: sentence {sentence}: {text!r}: {reason}\n"
    return (template.format(_format_location(error), **error) for error in errors)


def format_label_error_page(errors: Sequence[Record]) -> Iterator[str]:
    """Yield a page that shows each of `errors` in its sentence."""
    yield format_page_start("Annotations to check") + "<h1>Annotations to check</h1>\n"
    yield f"<p>{len(errors):,} suspected label errors, the most likely first.</p>\n"
    yield '<div class="mistake head"><b>Location</b><b>Given</b><b>Proposed</b></div>\n'
    for error in errors:
        yield f'<div class="mistake"><span class="kind">sentence {error["sentence"]}</span>'
        for key in ("given_entities", "proposed_entities"):
            yield format_marked_tokens(
                error["tokens"], [Mention(**entity) for entity in error[key]]
            )
        reason = html.escape(f"{_format_location(error)}: {error['reason']}")
        yield f'<small class="reason" dir="auto">{reason}</small></div>\n'
    yield PAGE_END
