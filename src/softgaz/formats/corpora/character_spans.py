"""Tokenizing texts with character spans into rows of tokens and tags."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain

import regex

from softgaz.corpus import encode_iob2
from softgaz.formats.corpora.alignment import align_spans, log_notes
from softgaz.formats.corpora.offsets import locate_tool_tokens
from softgaz.formats.corpora.span_exports import AnnotatedText, SpanExport
from softgaz.formats.corpora.token_table import SENTENCE_BREAK, TableLine, TokenRow, TokenTable
from softgaz.formats.delimited import normalize_column_name
from softgaz.formats.options import ReaderOptions
from softgaz.text.passages import tokenize_document
from softgaz.text.segmentation import UNSPACED_SCRIPT
from softgaz.text.split_rules import EntityBoundary, SplitRules, split_at_offsets
from softgaz.text.tokenizer import Tokenizer
from softgaz.text.tokens import Token

MAX_EXPORT_SENTENCE_TOKENS = 200  # a longer sentence is split outside entities
IDEOGRAPHIC_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")  # read by characters


def _tokenize_text(text: AnnotatedText, tokenizer: Tokenizer) -> list[Sequence[Token]]:
    """The tool's tokens are used if they cover the text."""
    tokens = [token for token in locate_tool_tokens(text) if token.text.strip()]
    if tokens and sum(len("".join(t.text.split())) for t in tokens) == len(
        "".join(text.text.split())
    ):
        return [tokens]
    return [s for passage in tokenize_document(text.text, tokenizer) for s in passage.sentences]


def _list_boundaries(texts: Iterable[AnnotatedText], tokenizer: Tokenizer) -> list[EntityBoundary]:
    boundaries = []
    for text in (text for text in texts if text.spans):
        tokens = list(chain.from_iterable(_tokenize_text(text, tokenizer)))
        starts = [token.start for token in tokens]
        for span in text.spans or ():
            for offset, search in ((span.start, bisect_right), (span.end, bisect_left)):
                if (i := search(starts, offset) - 1) >= 0 and offset <= tokens[i].end:
                    boundaries.append(
                        EntityBoundary(tokens[i].text, offset - starts[i], search is bisect_right)
                    )
    return boundaries


def learn_split_rules(exports: Iterable[SpanExport], tokenizer: Tokenizer) -> Tokenizer:
    """Return `tokenizer` with rules that split words as the annotators of `exports` do."""
    texts = [text for export in exports for text in export.texts if not text.error]
    script = UNSPACED_SCRIPT if tokenizer.version == 1 else IDEOGRAPHIC_SCRIPT
    by_character = any(script.search(text.text) and not text.tokens for text in texts)
    boundaries = _list_boundaries(texts, tokenizer := tokenizer.add_rules(SplitRules(by_character)))
    if mark_rules := SplitRules.learn_marks(boundaries):
        boundaries = _list_boundaries(texts, tokenizer := tokenizer.add_rules(mark_rules))
    return tokenizer.add_rules(SplitRules.learn_affixes(boundaries))


def _iter_text_lines(
    text: AnnotatedText, notes: Counter[str], tokenizer: Tokenizer
) -> Iterator[TableLine]:
    """A token is split at every span boundary, and no sentence ends inside a span."""
    spans, unsplit = text.spans or (), _tokenize_text(text, tokenizer)
    offsets = sorted({offset for span in spans for offset in (span.start, span.end)})
    unsplit_starts = {token.start for sentence in unsplit for token in sentence}
    sentences = [list(split_at_offsets(sentence, offsets)) for sentence in unsplit]
    tokens, ends = list(chain.from_iterable(sentences)), set(accumulate(map(len, sentences)))
    tags = encode_iob2(align_spans([(t.start, t.end) for t in tokens], spans, notes), len(tokens))
    length = 0
    for index, ((word, start), tag) in enumerate(zip(tokens, tags, strict=True)):
        no_space_before = start not in unsplit_starts
        should_end = index in ends or length >= MAX_EXPORT_SENTENCE_TOKENS
        if should_end and not (tag.startswith("I-") or no_space_before):
            yield SENTENCE_BREAK
            length = 0
        yield TokenRow(
            text.line, f"{word} {tag}", word, (word, tag), "", no_space_before, text.task_id
        )
        length += 1


def tokenize_export(export: SpanExport, tokenizer: Tokenizer, options: ReaderOptions) -> TokenTable:
    """Return the table of tokens and tags for `export`, without its unannotated texts."""

    def iter_lines() -> Iterator[TableLine]:
        for text in export.texts:
            if text.spans is None:
                export.notes["skipped: unannotated texts (--text-column text reads all texts)"] += 1
            elif text.error:
                yield TokenRow(text.line, text.text or text.content, "", (), text.error)
            else:
                yield from _iter_text_lines(text, export.notes, tokenizer)
            yield SENTENCE_BREAK
        log_notes(export.path, export.notes)

    names = ["token", normalize_column_name(options.tag_column) or "ner_tags"]
    return TokenTable(export.path, iter_lines(), names, 0, is_export=True)
