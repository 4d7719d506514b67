"""The text of subtitles, in which a sentence may run over several lines and cues."""

import html
import re
from collections.abc import Iterator

from pysubs2 import SSAFile

from softgaz.formats.converters.registry import Source
from softgaz.text.unwrap import TERMINATED

MAX_JOINED_CUES, MAX_PAUSE_MILLISECONDS = 8, 2000
# WebVTT's voice, class and time tags, and blocks that are no cues.
WEBVTT_MARKUP = re.compile(
    r"(?m)</?[vc](?:[ .][^>\n]*)?>|<[\d:.]+>|^(?:NOTE|STYLE|REGION)\b(?:.*\n)(?:.+\n)*"
)
CUE_IDENTIFIER = re.compile(r"(?m)(?<=\n\n).+\n(?=.*-->)")


def _decode_lines(source: Source) -> str:
    return re.sub("\r\n?", "\n", source.decode())


def _join_cues(cues: SSAFile) -> Iterator[str]:
    texts, previous_end = list[str](), 0
    for cue in cues:
        has_pause = cue.start - previous_end > MAX_PAUSE_MILLISECONDS
        if texts and (has_pause or len(texts) == MAX_JOINED_CUES or TERMINATED.match(texts[-1])):
            yield " ".join(texts)
            texts = []
        texts.append(" ".join(cue.plaintext.split()))
        previous_end = cue.end
    yield " ".join(texts)


def convert_srt(source: Source) -> Iterator[str]:
    """Yield a line for each run of cues that ends a sentence, or that a pause follows."""
    return _join_cues(SSAFile.from_string(_decode_lines(source), "srt"))


def convert_webvtt(source: Source) -> Iterator[str]:
    """Yield lines as `convert_srt` does."""
    text = WEBVTT_MARKUP.sub("", _decode_lines(source) + "\n")
    return map(html.unescape, _join_cues(SSAFile.from_string(CUE_IDENTIFIER.sub("", text), "vtt")))
