"""An evaluation, as text or as one page with every error."""

import html
from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate

from softgaz.corpus import Sentence
from softgaz.formats.output.page import PAGE_END, format_marked_tokens, format_page_start
from softgaz.score import ERROR_KINDS, iter_errors
from softgaz.storage.schema import Record

MIN_REPORTED_P = 0.001


def _build_score_table(scores: Record) -> tuple[list[list[str]], list[str]]:
    rows = []
    for name, row in [*scores["types"].items(), ("all", scores)]:
        cells = (
            f"{row[m]:.2f} [{low:.1f}, {high:.1f}]" for m, (low, high) in row["intervals"].items()
        )
        rows.append([name, *cells, str(row["gold"])])
    return rows, ["type", "precision", "recall", "F1", "entities"]


def _iter_notes(scores: Record) -> Iterator[str]:
    yield f"Brackets hold 95% intervals, from resampling the {scores['sentences']:,} sentences."
    for key, label in (("seen", "seen in training"), ("unseen", "unseen")):
        if (row := scores[key]) and row["gold"]:
            yield "Recall of names {}: {recall:.2f} ({correct:,} of {gold:,}).".format(label, **row)
    yield f"Errors: {', '.join(f'{count:,} {kind}' for kind, count in scores['mistakes'].items())}."
    if other := scores.get("against"):
        p_value = f"< {MIN_REPORTED_P}" if other["p"] < MIN_REPORTED_P else f"= {other['p']:.3f}"
        difference = "{:+.2f} [{:+.1f}, {:+.1f}]".format(other["difference"], *other["interval"])
        yield f"The other model has F1 {other['f1']:.2f}. Difference: {difference}, p {p_value}."


def format_evaluation(scores: Record) -> str:
    """Format `scores` as plain text."""
    alignment = ["left", *["right"] * 4]
    table = tabulate(
        *_build_score_table(scores), "plain", disable_numparse=True, colalign=alignment
    )
    return "\n".join([table, "", *_iter_notes(scores)])


def _format_filter(name: str, labels: Iterable[str]) -> tuple[str, str]:
    """Return radio buttons, and the style by which each hides the errors without its class."""
    buttons, style = [f'<label><input type="radio" name="{name}" checked> all</label>'], ""
    for index, label in enumerate(map(html.escape, labels)):
        key = f"{name}-{index}"
        buttons.append(f'<label><input type="radio" name="{name}" id="{key}"> {label}</label>')
        style += f"body:has(#{key}:checked) .mistake:not(.{key}, .head) {{ display: none }}\n"
    return f"<fieldset><legend>{name.title()}</legend>{' '.join(buttons)}</fieldset>\n", style


def format_evaluation_page(
    scores: Record, gold: Sequence[Sentence], predicted: Sequence[Sentence]
) -> Iterator[str]:
    """Yield a page with `scores`, the confusion matrix and every error."""
    types, confusion = list(scores["types"]), scores["confusion"]
    filters, styles = zip(
        _format_filter("kind", ERROR_KINDS), _format_filter("type", types), strict=True
    )
    yield format_page_start("Evaluation", "".join(styles)) + "<h1>Evaluation</h1>\n"
    yield tabulate(*_build_score_table(scores), "html", disable_numparse=True)
    yield f"<ul>{''.join(f'<li>{html.escape(note)}</li>' for note in _iter_notes(scores))}</ul>\n"
    yield "<h2>Confusion</h2>\n<small>Over exact spans. O is a span that one side lacks.</small>\n"
    rows = [[name, *row.values()] for name, row in confusion.items()]
    yield tabulate(rows, ["gold \\ predicted", *confusion], "html")
    yield "\n<h2>Errors</h2>\n" + "".join(filters)
    yield '<div class="mistake head"><b>Kind</b><b>Gold</b><b>Predicted</b></div>\n'
    for expected, actual in zip(gold, predicted, strict=True):
        for error in iter_errors(expected.mentions, actual.mentions):
            sides = [[error.gold] if error.gold else [], error.predicted]
            classes = {f"type-{types.index(m.type)}" for side in sides for m in side}
            names = " ".join([f"kind-{ERROR_KINDS.index(error.kind)}", *sorted(classes)])
            yield f'<div class="mistake {names}">'
            yield f'<span class="kind">{error.kind}</span>'
            yield from (format_marked_tokens(expected.tokens, side) for side in sides)
            if location := expected.location:
                line = location.line_numbers[min(m.start for side in sides for m in side)]
                yield f'<small class="reason">{html.escape(str(location.path))}:{line}</small>'
            yield "</div>\n"
    yield PAGE_END
