"""The tables of `make bench`, and of the time that the published folds took."""

from collections.abc import Sequence
from statistics import mean

from softgaz.storage.schema import Record
from study.counts import FoldResults
from study.render import Table
from study.tables import METHOD_ORDER, get_method_label

SYSTEM_LABELS = {
    "plus": "plus",
    "plus-nofeat": "plus, no gazetteer",
    "encoder": "encoder",
    "encoder-large": "encoder-large",
    "spacy": "spaCy",
    "crfsuite": "crfsuite, no gazetteer",
    "xlmr": "XLM-R base, fine-tuned",
    "xlmr-bfloat16": "XLM-R base, in bfloat16",
}
SYSTEM_COLUMNS = {
    "f1": "Test F1",
    "tokens_per_second": "Tokens/s",
    "train_seconds": "Training, s",
    "train_peak_mb": "Training, MB",
    "model_mb": "Model, MB",
}


def _format_measurement(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" if key == "f1" or value < 10 else f"{value:,.0f}"


def _build_system_table(benchmark: Record) -> Table:
    table = Table("MasakhaNER's Hausa, on one core", ["System", *SYSTEM_COLUMNS.values()])
    for system, label in SYSTEM_LABELS.items():
        values = {key: benchmark["systems"][system].get(key) for key in SYSTEM_COLUMNS}
        table.rows.append([label, *(_format_measurement(*item) for item in values.items())])
        table.records.append({"system": system, **values})
    table.notes = [
        "The encoders' model directories exclude XLM-R itself.",
        "XLM-R's training time is ten epochs at the rate of a few steps, so it has no F1 here.",
    ]
    return table


def _build_call_table(benchmark: Record) -> Table:
    sizes = benchmark["calls"]["tokens"]
    table = Table("Seconds and peak memory", ["Command or call", "One sentence", "Small", "Large"])
    token_counts = (sizes[size][index] for index in (0, 1) for size in ("small", "large"))
    table.notes = [
        "The small and the large text have {:,} and {:,} tokens of news, and the corpora {:,} and "
        "{:,}. `entities()` is called once for each sentence of the corpus. Peak memory is the "
        "largest process's.".format(*token_counts)
    ]
    for name, by_size in benchmark["calls"]["results"].items():
        cells = {size: "{seconds:.2f} s, {peak_mb} MB".format(**by_size[size]) for size in by_size}
        table.rows.append([f"`{name}`", *(cells.get(size, "") for size in sizes)])
        table.records += [{"call": name, "size": size, **by_size[size]} for size in by_size]
    return table


def _build_article_table(benchmark: Record) -> Table:
    table = Table(
        "Tokens a second through `pipe`, on raw articles", ["Language", "plus", "spaCy", "Ratio"]
    )
    for code, rates in benchmark["articles"]["rates"].items():
        plus, spacy = rates["plus"], rates["spacy"]
        table.rows.append([code, f"{plus:,.0f}", f"{spacy:,.0f}", f"{plus / spacy:.1f}"])
        table.records.append({"lang": code, **rates})
    if network := benchmark["articles"].get("network"):
        table.notes = [
            f"The network runs at {network['gflops']:.0f} GFLOP/s with its activations, which is "
            f"{network['gflops'] / network['peak_gflops']:.0%} of the rate of one large product."
        ]
    return table


def _build_release_table(benchmark: Record) -> Table:
    section = benchmark["release"]
    table = Table(
        f"`softgaz tag --format jsonl --jobs 1` on {section['tokens']:,} tokens of Hausa news",
        ["Version", "Seconds", "Peak MB"],
    )
    for name, label in (("release", f"Commit {section['commit']}"), ("current", "Current")):
        result = section["results"][name]
        table.rows.append([label, f"{result['seconds']:.1f}", str(result["peak_mb"])])
        table.records.append({"version": name, **result})
    table.notes = [
        f"{section['changed_tags']:,} tags differ, and confidences by at most "
        f"{section['confidence_difference']:.4f}."
    ]
    return table


def _build_distillation_table(benchmark: Record) -> Table:
    section = benchmark["distillation"]
    table = Table(
        f"Distillation on {section['tokens']:,} tokens of news", ["Command", "Seconds", "Peak MB"]
    )
    for line, result in section["results"].items():
        table.rows.append([f"`{line}`", f"{result['seconds']:.0f}", f"{result['peak_mb']:,}"])
        table.records.append({"command": line, **result})
    return table


def _build_scaling_table(benchmark: Record) -> Table:
    table = Table(
        "`softgaz tag --format jsonl` as the input grows",
        ["Tokens", "Jobs", "Seconds", "Tokens/s", "Peak MB"],
    )
    for token_count, by_jobs in benchmark["growth"].items():
        for jobs, result in by_jobs.items():
            seconds = result["seconds"]
            cells = [f"{seconds:.1f}", f"{int(token_count) / seconds:,.0f}", str(result["peak_mb"])]
            table.rows.append([f"{int(token_count):,}", jobs, *cells])
            table.records.append({"tokens": token_count, "jobs": jobs, **result})
    return table


def _build_paper_table(benchmark: Record) -> Table:
    result = benchmark["paper"]
    table = Table("The paper's system on the Sinhala sample", ["Work", "Ours", "Reference"])
    for name, *keys in (
        ("Training, tokens/s", "train_tokens", "plain_train_tokens"),
        ("Tagging with features given, tokens/s", "tag_tokens", "plain_tag_tokens"),
        (f"Search of {result['kb_names']:,} names, spans/s", "search_spans", "exact_spans"),
    ):
        rates = [result[f"{key}_per_second"] for key in keys]
        table.rows.append([name, *(f"{rate:,.0f}" for rate in rates)])
        table.records.append({"work": name, "ours": rates[0], "plain": rates[1]})
    table.notes = [
        f"Training's matrix products run at {result['train_share_of_limit']:.0%} of DyNet's "
        "rate on one large product.",
        f"Of {result['search_agreement_spans']} spans whose exact best score is over 0.75, the "
        f"index finds {result['search_agreement']:.1%} to within 0.01.",
    ]
    return table


def build_fold_time_table(languages: Sequence[FoldResults]) -> Table:
    """Tabulate the mean CPU time of a fold."""
    table = Table("Seconds to train and test one fold", ["Method", *(r.code for r in languages)])
    for method in (*METHOD_ORDER, "nil-augment"):
        seconds = {
            results.code: round(mean(run["seconds"] for run in results.rows[method]))
            for results in languages
            if method in results.rows
        }
        if seconds:
            cells = (str(seconds.get(results.code, "-")) for results in languages)
            table.rows.append([get_method_label(method), *cells])
            table.records += [
                {"lang": code, "method": method, "seconds": value}
                for code, value in seconds.items()
            ]
    return table


def build_speed_tables(benchmark: Record) -> dict[str, Table]:
    """Return a table for each section of `benchmark` that was measured."""
    builders = {
        "systems": _build_system_table,
        "articles": _build_article_table,
        "release": _build_release_table,
        "growth": _build_scaling_table,
        "calls": _build_call_table,
        "distillation": _build_distillation_table,
        "paper": _build_paper_table,
    }
    tables = {key: build(benchmark) for key, build in builders.items() if key in benchmark}
    for key, table in tables.items():
        table.notes.append(f"Processor: {benchmark[f'{key}_machine']['processor']}.")
    return {f"speed_{key}": table for key, table in tables.items()}
