"""Texts with inline tags, one to a line: `[PER]Ada[/PER]`, `<PER>Ada</PER>` or MUC's ENAMEX."""

import re

from softgaz.formats.corpora.alignment import CharSpan
from softgaz.formats.corpora.span_exports import AnnotatedText, SpanExport
from softgaz.formats.files import TextFile
from softgaz.formats.options import ReaderOptions

TAG = re.compile(r"""[\[<](/?)([A-Z][A-Z_-]+)(?: TYPE=["']?([\w-]+)["']?)?[\]>]""")


def _parse_line(number: int, line: str, names: set[str]) -> AnnotatedText:
    """Only `names` are tags, so that a bracketed word such as [VIDEO] stays text."""
    parts, length, position = [], 0, 0
    spans, open_tags = list[CharSpan](), list[tuple[str, int, str]]()
    for match in (match for match in TAG.finditer(line) if match[2] in names):
        parts.append(line[position : match.start()])
        length, position = length + len(parts[-1]), match.end()
        if not match[1]:
            open_tags.append((match[2], length, match[3] or match[2]))
        elif open_tags and open_tags[-1][0] == match[2]:
            _, start, entity_type = open_tags.pop()
            spans.append(CharSpan(start, length, entity_type))
        else:
            return AnnotatedText(number, line, error=f"{match[0]} closes no tag")
    if open_tags:
        return AnnotatedText(number, line, error=f"the tag {open_tags[0][0]} is not closed")
    text = "".join(parts) + line[position:]
    quotes = [text[span.start : span.end] for span in spans]
    return AnnotatedText(number, line, text, spans, quotes, is_reviewed=True)


def read_inline_tags(file: TextFile, options: ReaderOptions) -> SpanExport | None:
    """Parse `file` if one of its first lines opens and closes a tag."""
    tag_lists = (TAG.findall(line) for line in file.sample if "/" in line)
    if not any(
        ("", name) in (t[:2] for t in tags)
        for tags in tag_lists
        for slash, name, _ in tags
        if slash
    ):
        return None
    lines = [line.rstrip("\r\n") for line in file.iter_lines()]
    names = {name for line in lines for slash, name, _ in TAG.findall(line) if slash}
    texts = [_parse_line(n, line, names) for n, line in enumerate(lines, 1) if line.strip()]
    return SpanExport(file.path, texts)
