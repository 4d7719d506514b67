"""Recognizing a file's format by its suffix or its first bytes, and converting it to lines."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from softgaz.utils.errors import InputError, format_missing_extra

MAX_DOCUMENT_BYTES = 500_000_000  # also after decompression


class Layout(Enum):
    """What a converter's text is."""

    PROSE = auto()
    TABLE = auto()  # tab-separated
    RECORDS = auto()  # JSON Lines


class Source(NamedTuple):
    """A converter's input."""

    data: bytes
    path: Path
    encoding: str
    text_columns: Sequence[str]

    def decode(self) -> str:
        """Return the data as text."""
        return self.data.decode(self.encoding).removeprefix("\ufeff")


class FileFormat(NamedTuple):
    """`converter` is "module:function" in this package, from a `Source` to lines without ends."""

    name: str
    suffixes: Sequence[str]
    signature: str  # a pattern for the start of the file
    converter: str
    layout: Layout = Layout.PROSE
    extra: str = ""  # that has its library


_CHAT_LINE = r"\u200e?\[?\d{1,4}[./-]\d\d?[./-]\d{1,4},? \d\d?[:.]\d\d[^\n\]]{0,12}?(?:\] | - )"
FILE_FORMATS = (
    FileFormat(
        "HTML",
        (".html", ".htm", ".xhtml"),
        r"(?is)\s*(?:<\?xml.*?>\s*|<!--.*?-->\s*)*+<(?:!doctype html|html)",
        "html:convert_html",
    ),
    FileFormat("Word", (".docx",), r"(?s)PK\x03\x04.*word/", "word:convert_word"),
    FileFormat("PDF", (".pdf",), "%PDF-", "pdf:convert_pdf"),
    FileFormat("Excel", (".xlsx",), r"(?s)PK\x03\x04.*xl/", "excel:convert_workbook", Layout.TABLE),
    FileFormat("SRT", (".srt",), r"\s*\d+\s*\n\d+:\d\d:\d\d[,.]\d+ *-->", "subtitles:convert_srt"),
    FileFormat("WebVTT", (".vtt",), r"WEBVTT\s", "subtitles:convert_webvtt"),
    FileFormat("ELAN", (".eaf",), r"(?s)\s*<.*<ANNOTATION_DOCUMENT", "elan:convert_elan"),
    FileFormat("WhatsApp", (), _CHAT_LINE, "chat:convert_chat"),
    FileFormat(
        "Parquet", (".parquet",), "PAR1", "parquet:convert_parquet", Layout.RECORDS, "parquet"
    ),
    FileFormat("DocBin", (".spacy",), "(?!)", "docbin:convert_docbin", Layout.RECORDS, "spacy"),
)
CHAT_LINE = re.compile(_CHAT_LINE)
UNSUPPORTED_MARKUP = {
    "RTF": r"\{\\rtf",
    "XML": r"\s*<(?:\?xml|!DOCTYPE|TEI[\s>]|\w+ xmlns)",
    "LaTeX": r"(?:\s*%.*\n)*+\s*\\documentclass",
    "an e-mail message": r"(?:Return-Path|Received|MIME-Version|Delivered-To): ",
}
FORMAT_BY_SUFFIX = {suffix: entry for entry in FILE_FORMATS for suffix in entry.suffixes}


def detect_format(path: Path, suffix: str, start: str) -> FileFormat | None:
    """Return the format of a file with `suffix` that begins with `start`, or None for text."""
    matches = (entry for entry in FILE_FORMATS if re.match(entry.signature, start))
    if file_format := FORMAT_BY_SUFFIX.get(suffix) or next(matches, None):
        return file_format
    for name, signature in UNSUPPORTED_MARKUP.items():
        if re.match(signature, start):
            raise InputError(
                f"{path} is {name}, whose markup would be tagged too. Save it as plain text, "
                "HTML or .docx, or read it as it is with --input text."
            )
    return None


def check_expanded_size(path: Path, size: int) -> None:
    """Reject the file at `path` if it has, or would expand to, too large a `size`."""
    if size > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path} expands to more than {MAX_DOCUMENT_BYTES:,} bytes, the limit")


def open_office_file(source: Source) -> io.BytesIO:
    """Return the data of an Office file, which is a zip archive unless it is encrypted."""
    if source.data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{source.path} has a password, or an older format. Save a plain copy.")
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        check_expanded_size(source.path, sum(member.file_size for member in archive.infolist()))
    return io.BytesIO(source.data)


def convert_to_lines(file_format: FileFormat, source: Source) -> Iterator[str]:
    """Yield the text of `source`, with line ends."""
    check_expanded_size(source.path, len(source.data))
    try:
        convert = resolve_name(f"{__package__}.{file_format.converter}")
    except ModuleNotFoundError:
        feature = f"{source.path}: reading {file_format.name}"
        raise InputError(format_missing_extra(feature, file_format.extra)) from None
    try:
        parts: Iterable[str] = convert(source)
        for part in parts:
            yield from io.StringIO(part + "\n", newline="")
    except InputError, UnicodeError, MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"{source.path} is damaged, or is not {file_format.name}: {cause}"
        ) from None
