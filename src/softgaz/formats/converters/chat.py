"""The messages of a WhatsApp export, without their times and senders."""

import re
from collections.abc import Iterator

from softgaz.formats.converters.registry import CHAT_LINE, Source

# An attachment's note is in angle brackets on Android, and after a direction mark on iOS.
ATTACHMENT = re.compile(r"<[^<>]*>|\u200e.*")


def convert_chat(source: Source) -> Iterator[str]:
    """Yield a line for each line of the export. A notice has no sender, and becomes blank."""
    for line in re.split(r"\r?\n", source.decode()):
        if start := CHAT_LINE.match(line):
            line = line[start.end() :].partition(": ")[2]
        yield "" if ATTACHMENT.fullmatch(line) else line
