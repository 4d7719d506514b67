"""WebAnno TSV 3, which INCEpTION also exports."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from softgaz.formats.corpora.alignment import CharSpan
from softgaz.formats.corpora.span_exports import AnnotatedText, SpanExport
from softgaz.formats.delimited import normalize_column_name
from softgaz.formats.files import TextFile
from softgaz.formats.options import ReaderOptions
from softgaz.utils.errors import AmbiguousFormatError, InputError

FIRST_LAYER_COLUMN = 3  # after the token's number, its offsets and its text
BUILT_IN_PREFIX = "de.tudarmstadt.ukp."
ROW_START = re.compile(r"\d+-\d+(\.\d+)?\t(\d+)-(\d+)\t")  # a subtoken has a third number
STACKED_VALUE = re.compile(r"((?:\\.|[^|\[\\])+)(?:\[(\d+)\])?")
ESCAPE = re.compile(r"\\(.)")


def _list_features(header: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the layer and the feature of each column of the span layers, which come first."""
    for line in header:
        if line.startswith("#T_SP="):
            layer, *features = line.removeprefix("#T_SP=").rstrip().split("|")
            yield from ((layer, feature) for feature in features or [""])


def _select_column(file: TextFile, options: ReaderOptions) -> int:
    features = list(_list_features(file.sample))
    names = [f"{layer.rpartition('.')[2]}.{feature}" for layer, feature in features]
    if options.tag_column:
        column_name = normalize_column_name(options.tag_column)
        indices = [
            i
            for i, name in enumerate(names)
            if column_name in (normalize_column_name(name), str(i + FIRST_LAYER_COLUMN + 1))
        ]
    else:
        custom = [
            i
            for i, (layer, name) in enumerate(features)
            if name and not layer.startswith(BUILT_IN_PREFIX)
        ]
        indices = [i for i, name in enumerate(names) if name == "NamedEntity.value"] or custom
    if len(indices) != 1:
        example = names[indices[0] if indices else 0] if names else "LAYER.FEATURE"
        raise AmbiguousFormatError(
            f"{file.path}: it is not clear which layer holds the entity types. It has "
            f"{', '.join(names) or 'no span layer'}. Choose one, as in --tag-column {example}"
        )
    return FIRST_LAYER_COLUMN + indices[0]


def _parse_sentence(rows: Sequence[tuple[int, str]], column: int) -> AnnotatedText:
    """The text is rebuilt from the tokens, since the offsets count UTF-16 units."""
    text, tokens, token_offset, previous_end = "", list[str](), 0, None
    spans: dict[object, CharSpan] = {}
    for number, line in rows:
        cells = line.rstrip("\r\n").split("\t")
        if not (match := ROW_START.match(line)) or len(cells) <= column:
            return AnnotatedText(number, line, error="not a row of WebAnno TSV")
        word, offset = ESCAPE.sub(r"\1", cells[2]), int(match[2])
        if not match[1]:
            text += " " * (previous_end not in (None, offset)) + word
            tokens.append(word)
            token_offset, previous_end = offset, int(match[3])
        start = len(text) - len(tokens[-1]) + offset - token_offset
        for index, (value, span_id) in enumerate(STACKED_VALUE.findall(cells[column])):
            if value == "*":
                return AnnotatedText(number, line, error="a span has no label")
            if value != "_":
                key = span_id or (number, index)
                first = spans.get(key, CharSpan(start, start, ESCAPE.sub(r"\1", value)))
                spans[key] = first._replace(
                    start=min(first.start, start), end=max(first.end, start + len(word))
                )
    quotes = [text[span.start : span.end] for span in spans.values()]
    return AnnotatedText(
        rows[0][0], text, text, list(spans.values()), quotes, tokens, is_reviewed=True
    )


def read_webanno(file: TextFile, options: ReaderOptions) -> SpanExport | None:
    """Parse the layer of named entities, or the one that `tag_column` names."""
    if not file.sample[0].startswith("#FORMAT=WebAnno TSV"):
        return None
    if not file.sample[0].startswith("#FORMAT=WebAnno TSV 3"):
        raise InputError(f"{file.path} has an older format. Export it as WebAnno TSV 3.")
    column = _select_column(file, options)
    blocks = groupby(enumerate(file.iter_lines(), 1), lambda row: row[1].strip()[:1] not in "#")
    return SpanExport(
        file.path, [_parse_sentence(list(rows), column) for is_row, rows in blocks if is_row]
    )
