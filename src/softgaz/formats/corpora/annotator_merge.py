"""Merging several annotators' work on the same texts, and handling texts without spans."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile

from softgaz.formats.corpora.span_exports import AnnotatedText, SpanExport
from softgaz.utils.errors import AmbiguousFormatError, quote_excerpt

MIN_TRAILING_EMPTY_TEXTS = 20  # at a file's end, which suggest that its annotator stopped there


def _may_be_unreviewed(text: AnnotatedText) -> bool:
    return text.spans is not None and not (text.spans or text.is_reviewed or text.error)


def _merge_duplicates(exports: Sequence[SpanExport]) -> None:
    """Keep one version of a text that several annotators had. It is broken if they disagree."""
    versions: dict[tuple[str, int], list[tuple[SpanExport, AnnotatedText]]] = defaultdict(list)
    for export in exports:
        occurrences: Counter[tuple[str, str]] = Counter()
        for text in (text for text in export.texts if not text.error):
            occurrences[text.annotator, text.text] += 1
            versions[text.text, occurrences[text.annotator, text.text]].append((export, text))
    duplicate_ids = set()
    for group in versions.values():
        group.sort(key=lambda version: (version[1].spans is None, _may_be_unreviewed(version[1])))
        first = group[0][1]
        for export, other in group[1:]:
            duplicate_ids.add(id(other))
            if other.spans is None or _may_be_unreviewed(other):
                continue
            export.notes["counted once: texts with several annotators"] += 1
            if differing := sorted({*(first.spans or ())} ^ {*other.spans}):
                words = quote_excerpt(first.text[differing[0].start : differing[0].end])
                first.error = (
                    f"annotators disagree about {words}, here and at {export.path}:{other.line}"
                )
    for export in exports:
        export.texts = [text for text in export.texts if id(text) not in duplicate_ids]


def _check_empty_texts(exports: Sequence[SpanExport]) -> None:
    texts = [text for export in exports for text in export.texts if text.spans is not None]
    count = sum(map(_may_be_unreviewed, texts))
    trailing = max(len(list(takewhile(_may_be_unreviewed, e.texts[::-1]))) for e in exports)
    is_suspicious = 2 * count > len(texts) or trailing >= max(MIN_TRAILING_EMPTY_TEXTS, count / 2)
    if count < len(texts) and is_suspicious:
        raise AmbiguousFormatError(
            f"{exports[0].path}: {count:,} of {len(texts):,} texts have no spans, and the export "
            "does not say whether they were reviewed. If they were not, add --empty-texts drop. "
            "If they have no entities, add --empty-texts keep"
        )


def filter_annotated_texts(exports: Sequence[SpanExport], empty_texts: str) -> None:
    """Reduce `exports` to one version of each annotated text, under the `empty_texts` policy."""
    _merge_duplicates(exports)
    if exports and not empty_texts:
        _check_empty_texts(exports)
    for export in exports:
        texts = [text for text in export.texts if text.spans is not None]
        texts = [text for text in texts if not (empty_texts == "drop" and _may_be_unreviewed(text))]
        note = "skipped: texts that are rejected, cancelled or not annotated"
        export.notes[note] += len(export.texts) - len(texts)
        if not empty_texts:
            note = "texts with no spans, kept as having no entities (see --empty-texts)"
            export.notes[note] += sum(map(_may_be_unreviewed, texts))
        export.texts = texts
