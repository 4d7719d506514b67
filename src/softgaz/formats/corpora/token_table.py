"""The form into which every corpus format is parsed: a row of cells for each token."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from softgaz.corpus import MAX_CORPUS_TOKENS
from softgaz.formats.delimited import normalize_column_name
from softgaz.utils.errors import InputError, quote_excerpt

MAX_LISTED_ERRORS, MAX_LISTED_FORMAT_ERRORS = 50, 3  # the latter if most rows are broken
MIN_FORMAT_ERRORS = 6
TOKEN_HEADERS = ("token", "tokens", "word", "words", "form", "text")
GOLD_HEADERS = (
    *("ner_tags", "ner_tag", "ner", "tag", "tags"),
    *("label", "labels", "gold", "entity", "ner_labels"),
)
SENTENCE_HEADERS = (
    *("sentence", "sent", "sentence_id", "sent_id"),
    *("sentence_no", "sentence_number", "sentence_idx"),
)
DOCUMENT_HEADERS = ("doc", "document", "doc_id", "document_id", "article", "article_id", "file")
LINK_HEADERS = ("link", "links")
PREDICTION_HEADER = re.compile(
    r"(?:^|_)(?:pred(?:s|icted|ictions?)?|suggest(?:ed|ions?)|model|auto|silver|drafts)(?:_|$)"
)


def is_prediction_header(name: str) -> bool:
    """Return whether a column called `name` holds a model's predictions."""
    return PREDICTION_HEADER.search(normalize_column_name(name)) is not None


class TokenRow(NamedTuple):
    """One token's row. A nonempty `error` says why it is unusable."""

    line: int
    content: str
    token: str
    cells: Sequence[str]
    error: str = ""
    no_space_before: bool = False  # only an annotator's split separates it from the previous token
    task_id: str | int | None = None  # of an annotation tool's record


class NonTokenLine(NamedTuple):
    """A comment, a document marker or a blank line."""

    content: str
    ends_sentence: bool


SENTENCE_BREAK = NonTokenLine("", ends_sentence=True)

type TableLine = TokenRow | NonTokenLine


@dataclass(frozen=True)
class TokenTable:
    """A corpus file as a stream of lines."""

    path: Path
    lines: Iterator[TableLine]
    column_names: Sequence[str]  # empty strings in a CoNLL file
    token_column: int
    is_unambiguous: bool = True  # whether the file can only be a corpus
    is_export: bool = False  # whether its rows were tokenized from texts with spans

    def iter_blocks(
        self, split_after: Container[str] = (), max_lines: int = MAX_CORPUS_TOKENS
    ) -> Iterator[list[TableLine]]:
        """Yield each sentence's rows and comments, including the line that ends it."""
        block: list[TableLine] = []
        for line in self.lines:
            block.append(line)
            if isinstance(line, TokenRow):
                if len(block) > max_lines:
                    raise make_long_sentence_error(self.path, line.line - max_lines, max_lines)
                if line.token not in split_after:
                    continue
                block.append(SENTENCE_BREAK)
            elif not line.ends_sentence:
                continue
            if len(block) > 1 or line is not SENTENCE_BREAK:
                yield block
            block = []
        if block:
            yield [*block, SENTENCE_BREAK]

    def iter_sentences(self, split_after: Container[str] = ()) -> Iterator[list[TokenRow]]:
        """Yield the rows of each nonempty sentence."""
        return filter(None, map(get_token_rows, self.iter_blocks(split_after)))

    def make_broken_rows_error(self, broken: Sequence[TokenRow], row_count: int) -> InputError:
        """Return the error that lists the `broken` rows, of `row_count` in all."""
        is_mostly_broken = len(broken) == row_count or len(broken) >= max(
            row_count // 2 + 1, MIN_FORMAT_ERRORS
        )
        listed = broken[: MAX_LISTED_FORMAT_ERRORS if is_mostly_broken else MAX_LISTED_ERRORS]
        lines = [f"{self.path}:{r.line}: {r.error}: {quote_excerpt(r.content)}" for r in listed]
        if len(broken) > len(listed):
            lines.append(f"... and {len(broken) - len(listed):,} more")
        advice = "Correct them, or pass --drop-broken to skip their sentences."
        if is_mostly_broken and not self.is_export:
            advice = (
                "Expected a token and its tag on each line, as in `Kigali B-LOC`; CSV with a "
                "header such as `sentence,word,tag`; or JSON Lines with `tokens` and `ner_tags`."
            )
        elif len(broken) == row_count:
            advice = "Correct them, and export the texts again."
        return InputError(
            "\n".join([f"{self.path} has {len(broken):,} broken row(s):", *lines, advice])
        )


def get_token_rows(lines: Iterable[TableLine]) -> list[TokenRow]:
    """Return those of `lines` that hold a token."""
    return [line for line in lines if isinstance(line, TokenRow)]


def resolve_column(path: Path, option: str, value: str | int, names: Sequence[str]) -> int:
    """Return the index of the column that the `value` of `option` names or numbers."""
    if (name := normalize_column_name(value)) and name in names:
        return names.index(name)
    if name.isdecimal() and 0 < int(name) <= len(names):
        return int(name) - 1
    columns = ", ".join(names) if any(names) else f"1 to {len(names)}"
    raise InputError(f"{path} has no column {value!r} for {option}. Its columns are {columns}.")


def make_long_sentence_error(
    path: Path, line: int, token_count: int, advice: str = ""
) -> InputError:
    """Return the error for `token_count` tokens from `line` without a sentence break."""
    return InputError(
        f"{path}:{line}: {token_count:,} tokens follow with no sentence break. Put a blank "
        "line after each sentence, or name the tokens that end one, as in --split-after "
        f'". ? !".{advice}'
    )
