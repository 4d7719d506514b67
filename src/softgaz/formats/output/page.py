"""Self-contained HTML pages, and text with its entities marked."""

import base64
import hashlib
import html
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path

import regex

from softgaz.corpus import Mention
from softgaz.entities import Entity, Link, TaggedChunk
from softgaz.text.chunking import DocumentChunk

PAGE_END = "</body>\n</html>\n"
HTML_SUFFIXES = (".html", ".htm")
RIGHT_TO_LEFT_LETTER = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")


@cache
def format_page_start(title: str, extra_style: str = "", script: str = "") -> str:
    """Return the page up to its body. Its security policy allows only `script` to run."""
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    policy += f"; script-src 'sha256-{checksum}'" if script else ""
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)}</title>
<style>
{style}{extra_style}</style>
</head>
<body>
"""


def get_direction(text: str) -> str:
    """Return the direction of most letters in `text`. A browser would go by the first one."""
    count = 0 if text.isascii() else len(RIGHT_TO_LEFT_LETTER.findall(text))
    return "rtl" if count and 2 * count > sum(map(str.isalpha, text)) else "ltr"


def _format_element(name: str, attributes: Mapping[str, str], content: str) -> str:
    listed = "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items())
    return f"<{name}{listed}>{content}</{name}>"


def _format_mark(text: str, attributes: Mapping[str, str], link: Link | None = None) -> str:
    """The labels are attributes, so that copied text has none."""
    mark = _format_element("mark", attributes, f"<bdi>{html.escape(text)}</bdi>")
    if not link:
        return mark
    wrapper = {"class": "entity-link", "data-link": f"{link.name}, link {link.score:.2f}"}
    wrapper |= {"href": link.url, "rel": "noreferrer"} if link.url else {}
    return _format_element("a" if link.url else "span", wrapper, mark)


def _format_paragraph(text: str, marks: Iterable[tuple[int, int, str]]) -> str:
    """Each mark has its start, its end and its HTML."""
    parts, position = [], 0
    for start, end, mark in marks:
        parts += [html.escape(text[position:start]), mark]
        position = end
    return f'<p dir="{get_direction(text)}">{"".join(parts)}{html.escape(text[position:])}</p>\n'


def format_marked_tokens(tokens: Sequence[str], mentions: Iterable[Mention]) -> str:
    """Return a paragraph of `tokens` with `mentions` marked."""
    starts = list(accumulate((len(token) + 1 for token in tokens), initial=0))
    marks = (
        (
            starts[m.start],
            starts[m.end] - 1,
            _format_mark(" ".join(tokens[m.start : m.end]), {"data-type": m.type}),
        )
        for m in mentions
    )
    return _format_paragraph(" ".join(tokens), marks)


def _format_entity(entity: Entity) -> str:
    confidence = "listed" if entity.source == "list" else f"{entity.confidence:.2f}"
    attributes = {"data-type": entity.type, "data-source": entity.source}
    return _format_mark(entity.text, attributes | {"data-confidence": confidence}, entity.link)


def format_marked_chunk(chunk: DocumentChunk, tagged: TaggedChunk) -> Iterator[str]:
    """Yield a heading for the document, and a paragraph for each passage."""
    if chunk.is_first and chunk.has_id:
        yield f'<h2 dir="auto">{html.escape(str(chunk.passages[0].document_id))}</h2>\n'
    for passage, entities in tagged:
        marks = (
            (e.start - passage.offset, e.end - passage.offset, _format_entity(e)) for e in entities
        )
        if passage.sentences:
            yield _format_paragraph(passage.text, marks)
