"""The plots of the published results."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from softgaz.storage.atomic import write_atomically
from softgaz.storage.schema import Record
from study.counts import FoldResults
from study.languages import resolve_language
from study.methods import SENTENCE_COUNTS, get_best_soft_method
from study.speed_tables import SYSTEM_LABELS
from study.tables import METHOD_ORDER, PAPER_FIGURES, get_method_label, sort_methods
from study.transfer_tables import parse_curve_row
from study.trial_tables import Trials, compute_mean_f1

BLUE, ORANGE, GRAY, LIGHT_GRAY = "#1f5fa8", "#c2571a", "#777777", "#999999"
PANEL_WIDTH_INCHES = 3.3


def _save_figure(figure: Figure, path: Path) -> None:
    with write_atomically(path) as temp_path:
        figure.savefig(temp_path, dpi=110, metadata={"Software": None})


def _format_title(results: FoldResults) -> str:
    return f"{results.code} ({results.corpus['stand_in']})"


def plot_gains(languages: Sequence[FoldResults], path: Path) -> None:
    """Plot each method's gain over NoFeat, beside the paper's."""
    methods = sort_methods({method for results in languages for method in results.rows})[1:]
    figure = Figure(figsize=(PANEL_WIDTH_INCHES * len(languages), 3.7), layout="constrained")
    panels = figure.subplots(1, len(languages), sharex=True, sharey=True, squeeze=False)[0]
    markers = {}
    for axes, results in zip(panels, languages, strict=True):
        baseline, paper = results.estimate_f1("nofeat"), PAPER_FIGURES["table2"]
        for row, method in enumerate(methods):
            if results.code in paper.get(method, {}):
                paper_gain = paper[method][results.code] - paper["nofeat"][results.code]
                (marker,) = axes.plot(paper_gain, row + 0.15, "x", color=ORANGE)
                markers["the paper, on LORELEI"] = marker
            if method in results.rows:
                gain = results.estimate_f1(method) - baseline
                axes.hlines(row - 0.1, *gain.interval, color=BLUE)
                (marker,) = axes.plot(gain.value, row - 0.1, "o", color=BLUE, ms=4)
                markers["softgaz, with 95% interval"] = marker
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.grid(axis="y", alpha=0.25)
        axes.set(title=_format_title(results), xlabel="F1 gain over NoFeat")
        axes.set_ylim(len(methods) - 0.5, -0.5)
        axes.set_yticks(range(len(methods)), list(map(get_method_label, methods)))
    figure.legend(markers.values(), markers, loc="outside lower center", ncols=2, frameon=False)
    _save_figure(figure, path)


def plot_curves(languages: Sequence[FoldResults], path: Path) -> None:
    """Plot the mean validation F1 over folds. A fold that has stopped keeps its last value."""
    figure = Figure(figsize=(PANEL_WIDTH_INCHES * len(languages), 3.7), layout="constrained")
    panels = figure.subplots(1, len(languages), sharey=True, squeeze=False)[0]
    lines = {}
    for axes, results in zip(panels, languages, strict=True):
        for index, method in enumerate(METHOD_ORDER):
            curves = [run["validation_f1"] for run in results.rows.get(method, ())]
            if epoch_count := max(map(len, curves), default=0):
                padded = [np.pad(curve, (0, epoch_count - len(curve)), "edge") for curve in curves]
                (lines[get_method_label(method)],) = axes.plot(
                    range(1, epoch_count + 1), np.mean(padded, axis=0), color=f"C{index}"
                )
        axes.set(title=_format_title(results), xlabel="epoch", ylim=(0, 100))
    panels[0].set_ylabel("validation F1")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=5, frameon=False)
    _save_figure(figure, path)


def plot_transfer(trials: Trials, path: Path) -> None:
    """Plot the mean F1 over languages, for the rows that all of them have."""
    means = [compute_mean_f1(runs) for runs in trials.values()]
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for method in (method for method in means[0] if all(method in f1 for f1 in means)):
        label, sentence_count = parse_curve_row(method)
        position = SENTENCE_COUNTS.index(sentence_count)
        curves[label][position] = float(np.mean([f1[method] for f1 in means]))
    figure = Figure(figsize=(7.2, 3.8), layout="constrained")
    axes = figure.subplots()
    for label, points in curves.items():
        color = ORANGE if "default" in label else BLUE if label.startswith("base") else GRAY
        line = "" if len(points) == 1 else "--" if re.search("no gaz|neither", label) else "-"
        axes.plot(list(points), list(points.values()), f"o{line}", color=color, label=label, ms=5)
    axes.set_xticks(range(len(SENTENCE_COUNTS)), [f"{count:,}" for count in SENTENCE_COUNTS])
    axes.set(xlabel="annotated sentences", ylabel=f"mean test F1, {len(means)} African languages")
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="lower right")
    _save_figure(figure, path)


def plot_speed(benchmark: Record, path: Path) -> None:
    """Plot F1 against throughput. XLM-R's F1 is the published one, since it is only timed."""
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for system, label in SYSTEM_LABELS.items():
        result = benchmark["systems"][system]
        f1 = result["f1"] or PAPER_FIGURES["masakhaner"]["XLM-R base"]["hau"]
        if system != "xlmr-bfloat16":
            point = result["tokens_per_second"], f1
            axes.plot(*point, "o", color=BLUE if system.startswith(("plus", "encoder")) else GRAY)
            text = label if result["f1"] else "XLM-R base\n(published F1)"
            axes.annotate(text, point, (0, 7), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="tokens tagged per second, on one core")
    axes.set_ylabel("test F1, MasakhaNER's Hausa")
    axes.margins(0.2)
    axes.grid(alpha=0.25)
    _save_figure(figure, path)


def plot_scores(retrievers: Mapping[tuple[str, str], Record], path: Path) -> None:
    """Plot histograms of each language's raw cosines, above its calibrated scores."""
    languages = {
        code: [retrievers[code, best], retrievers[code, "pbel-calibrated"]]
        for code, method in retrievers
        if method == "pbel-calibrated"
        and (code, best := get_best_soft_method(resolve_language(code))) in retrievers
    }
    if not languages:
        return
    figure = Figure(figsize=(PANEL_WIDTH_INCHES * len(languages), 4.2), layout="constrained")
    panels = figure.subplots(2, len(languages), sharex=True, sharey="row", squeeze=False)
    groups = (("others", LIGHT_GRAY, "other words"), ("names", BLUE, "words of entities"))
    for column, (code, records) in zip(panels.T, languages.items(), strict=True):
        for axes, record, title in zip(column, records, ("raw cosine", "calibrated"), strict=True):
            for group, color, label in groups:
                counts = np.array(record[f"histogram_of_{group}"])
                percentages, edges = 100 * counts / counts.sum(), np.linspace(0, 1, len(counts) + 1)
                axes.stairs(percentages, edges, fill=True, alpha=0.6, color=color, label=label)
            axes.set_title(f"{code}, {title}")
        column[-1].set_xlabel("a word's best score")
    for axes in panels[:, 0]:
        axes.set_ylabel("% of words")
    panels[1, 0].legend(frameon=False)
    _save_figure(figure, path)
