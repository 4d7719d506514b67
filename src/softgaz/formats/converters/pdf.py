"""The text layer of a PDF file."""

import io
import logging
import re
from collections.abc import Iterator

from pypdf import PdfReader

from softgaz.formats.converters.registry import Source
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

HYPHENATION = re.compile(r"(?<=[^\W\d_])-\n(?=[a-zà-ÿа-я])")

logging.getLogger("pypdf").setLevel(logging.ERROR)  # it warns of every fault that it repairs


def convert_pdf(source: Source) -> Iterator[str]:
    """Yield each page's text, with hyphenated words joined."""
    reader, empty_count = PdfReader(io.BytesIO(source.data)), 0
    if reader.is_encrypted and not reader.decrypt(""):
        raise InputError(f"{source.path} has a password. Save a copy without one.")
    for page in reader.pages:
        text = page.extract_text().replace("\0", "").strip()
        empty_count += not text
        yield from filter(None, [HYPHENATION.sub("", text)])
    if empty_count == len(reader.pages):
        raise InputError(f"{source.path} has no text layer. If it is a scan, run OCR on it first.")
    if empty_count:
        logger.warning(f"{source.path}: {empty_count} page(s) have no text, as scans have none")
