"""brat's standoff format: a text in `NAME.txt`, and its spans in `NAME.ann`."""

import re
from pathlib import Path

from softgaz.formats.corpora.alignment import CharSpan
from softgaz.formats.corpora.span_exports import AnnotatedText, SpanExport
from softgaz.formats.file_discovery import is_file
from softgaz.formats.files import TextFile
from softgaz.formats.options import ReaderOptions
from softgaz.utils.errors import InputError

TEXT_BOUND = re.compile(r"T\d+\t(\S+)[ \t](\d+[ \t]\d+(?:;\d+[ \t]\d+)*)\t(.*)")
OTHER_ANNOTATION = re.compile(r"(?:[REAMN#]\d*|\*)\t")  # relations, events, attributes and notes


def find_text_path(path: Path) -> Path:
    """Return the `.txt` of the pair to which `path` belongs, or else `path`."""
    return path.with_suffix(".txt") if path.suffix == ".ann" else path


def read_brat(file: TextFile, options: ReaderOptions) -> SpanExport | None:
    """Parse the pair whose text is `file`. A discontinuous span is joined across its gaps."""
    if not (file.path.suffix == ".txt" and is_file(path := file.path.with_suffix(".ann"))):
        if all(map(TEXT_BOUND.match, file.sample[:1])) and file.sample:
            raise InputError(f"{file.path} is brat standoff. Name it NAME.ann, beside NAME.txt.")
        return None
    text = AnnotatedText(1, "", file.read_all())
    export, spans, quotes = SpanExport(file.path, [text]), [], list[str | None]()
    for number, line in enumerate(TextFile(path, options.encoding).iter_lines(), 1):
        if match := TEXT_BOUND.match(line):
            offsets = list(map(int, re.findall(r"\d+", match[2])))
            spans.append(CharSpan(min(offsets), max(offsets), match[1]))
            quotes.append(None if offsets[2:] else match[3].strip())
            export.notes["joined: discontinuous spans"] += bool(offsets[2:])
        elif line.strip() and not OTHER_ANNOTATION.match(line):
            text.error = f"line {number} of {path.name} is not a brat annotation"
    text.spans, text.quotes = spans, quotes
    return export
