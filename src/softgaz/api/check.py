"""`softgaz check`: listing a corpus's suspected label errors."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from softgaz.annotation.label_errors import SuspectedLabelError, find_label_errors
from softgaz.api.arguments import AnyPath, get_path, parse_paths, parse_reader_options
from softgaz.api.gazetteer import resolve_gazetteer
from softgaz.api.in_memory import IN_MEMORY_PREFIX, Inputs, accept_in_memory
from softgaz.corpus import Mention, Sentence, require_entities
from softgaz.formats.corpora.reader import read_corpora
from softgaz.formats.file_discovery import discover_files
from softgaz.formats.output.label_errors import format_label_error_lines, format_label_error_page
from softgaz.formats.output.page import HTML_SUFFIXES
from softgaz.gazetteer import Gazetteer
from softgaz.pipeline.output_paths import check_not_input, check_suffix
from softgaz.pipeline.outputs import open_optional_output
from softgaz.resources.gazetteer_data import GazetteerConfig
from softgaz.storage.schema import Record
from softgaz.trainers.featurize import ExampleBuilder
from softgaz.trainers.type_typos import find_type_typos
from softgaz.utils.errors import reject_unused_options


def _describe_mentions(sentence: Sentence, mentions: Sequence[Mention]) -> str:
    return " and ".join(f"{sentence.get_text(m)} ({m.type})" for m in mentions) or "no entity"


def _build_record(error: SuspectedLabelError, sentence: Sentence, reason: str = "") -> Record:
    (start, end), location = error.span, sentence.location
    reasons = (
        ["a model that was trained on the other sentences prefers it"] if error.margin > 0 else []
    )
    reasons += (
        [f"{error.agreeing_count:,} other occurrence(s) have that label"]
        if error.agreeing_count
        else []
    )
    sides = {"given": error.given, "proposed": error.proposed}
    given, proposed = (_describe_mentions(sentence, mentions) for mentions in sides.values())
    record: Record = {
        "sentence": error.sentence_index + 1,
        "file": str(location.path)
        if location and IN_MEMORY_PREFIX not in location.path.parent.name
        else None,
        "line": location and location.line_numbers[start],
        "task": location and location.task_id,
        "start_token": start,
        "end_token": end,
        "text": " ".join(sentence.tokens[start:end]),
        **{side: mentions[0].type if mentions else "O" for side, mentions in sides.items()},
        "kind": error.kind,
        "reason": f"given as {given}; proposed {proposed}, since "
        + (reason or ", and ".join(reasons)),
        "score": round(error.score, 2),
        "tokens": list(sentence.tokens),
    }
    for side, mentions in sides.items():
        record[f"{side}_entities"] = [
            {"start": m.start, "end": m.end, "type": m.type} for m in mentions
        ]
    return record


def _list_errors(
    sentences: Sequence[Sentence], gazetteer: Gazetteer | None, *, use_teacher: bool
) -> list[Record]:
    """Mentions with a misspelled type come first."""
    typos, records = find_type_typos(sentences), []
    corrected = [sentence.rename_types(typos) for sentence in sentences]
    (examples,), columns = ExampleBuilder(gazetteer).build_examples(corrected)
    errors = find_label_errors(corrected, examples, columns, use_teacher=use_teacher)
    top_score = errors[0].score if errors else 0
    for index, sentence in enumerate(sentences):
        for m in (m for m in sentence.mentions if m.type in typos):
            error = SuspectedLabelError(
                top_score, index, [m], [replace(m, type=typos[m.type])], 0, 0
            )
            records.append(_build_record(error, sentence, f"the type {m.type} looks like a typo"))
    return records + [_build_record(error, corrected[error.sentence_index]) for error in errors]


@accept_in_memory("files")
def check(
    files: Inputs,
    *,
    lang: str | None = None,
    gazetteer: AnyPath | Gazetteer | None = None,
    teacher: bool = True,
    out: AnyPath | None = None,
    **reader_options: Any,
) -> list[Record]:
    """Return the suspected label errors in `files`. `out` takes them as JSON, HTML or text."""
    reject_unused_options({"give --lang or --gazetteer, not both": lang and gazetteer})
    paths, path = discover_files(parse_paths(files)), get_path(out)
    suffix = check_suffix(path, (".txt", ".json", *HTML_SUFFIXES))
    if path:
        check_not_input(path, [*paths, get_path(gazetteer)])
    with open_optional_output(path) as output:
        sentences, _ = read_corpora(paths, parse_reader_options(**reader_options))
        require_entities(sentences, ", ".join(map(str, parse_paths(files))))
        errors = _list_errors(
            sentences,
            resolve_gazetteer(gazetteer, GazetteerConfig(lang), "plus"),
            use_teacher=teacher,
        )
        if output and suffix == ".json":
            output.write([json.dumps(errors, ensure_ascii=False), "\n"])
        elif output:
            output.write(
                (format_label_error_page if suffix in HTML_SUFFIXES else format_label_error_lines)(
                    errors
                )
            )
    return errors
