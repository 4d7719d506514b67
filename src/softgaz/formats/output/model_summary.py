"""A model's metadata and its expected quality, as text."""

from collections.abc import Iterator

from tabulate import tabulate

from softgaz.score import format_scores
from softgaz.storage.manifest import FIRST_HASHED_VERSION
from softgaz.storage.schema import Record

MEASUREMENT_ADVICE = (
    "To measure it, annotate a `softgaz suggest --random` sample, and run `softgaz evaluate`."
)


def format_quality(metadata: Record) -> str:
    """Describe a model's dev scores, or what to expect if its `metadata` has none."""
    if dev := metadata.get("dev"):
        selection = ", which also chose the epoch" if dev.get("chose", True) else ""
        text = f"Scores on the {dev['sentences']:,} dev sentences{selection}:\n{format_scores(dev)}"
        if interval := dev.get("intervals", {}).get("f1"):
            text += "\nThe 95% interval of F1 is {:.0f} to {:.0f}.".format(*interval)
        return text
    if metadata["training"]["sentences"] or metadata["earlier_sentences"]:
        return f"Too few sentences to hold any out, so there is no score.\n{MEASUREMENT_ADVICE}"
    return (
        "This model has seen no annotated sentence of yours. With a gazetteer and raw text, such a "
        "model usually scores 50 to 85 F1 on news. With neither a teacher nor capitals, expect "
        "half that. `softgaz suggest` selects the most useful sentences to annotate.\n"
        + MEASUREMENT_ADVICE
    )


def _iter_training_rows(info: Record) -> Iterator[tuple[str, object]]:
    if (training := info.get("training")) and training["sentences"]:
        entities = ", ".join(f"{count:,} {name}" for name, count in training["entities"].items())
        yield "trained on", ", ".join(training["files"])
        yield "", f"{training['sentences']:,} sentences, {training['tokens']:,} tokens; {entities}"
    if count := info.get("earlier_sentences"):
        yield "before that", f"{count:,} sentences, in the model that it was fine-tuned from"
    if count := info.get("raw_tokens"):
        yield "raw text", f"{count:,} tokens"
    if count := info.get("taught_sentences"):
        yield "", f"and {count:,} sentences that {info.get('teacher') or 'a teacher'} tagged"
    base = info.get("base")
    credits = [f"weights under {base['licence']}, trained on:", *base["sources"]] if base else ()
    sections = {
        "also trained on": info.get("corpora"),
        "base": credits,
        "sources": info.get("sources"),
    }
    for title, lines in sections.items():
        yield from (("" if index else title, line) for index, line in enumerate(lines or ()))


def format_model_info(info: Record) -> str:
    """Format what `softgaz info` prints."""
    rows = [(key, info.get(key) or "not recorded") for key in ("language", "recipe", "softgaz")]
    rows += [("format", info["version"]), ("types", ", ".join(info["types"]))]
    rows.append(("gazetteer", info.get("gazetteer") or "none"))
    if encoder := info["encoder"]:
        rows.append(
            ("encoder", f"{encoder['name']}, revision {encoder['revision'] or encoder['checksum']}")
        )
    is_hashed = info["version"] >= FIRST_HASHED_VERSION
    rows.append(("your text", "stored as hashes" if is_hashed else "its words are readable"))
    if any(source.startswith("your file") for source in info.get("sources", ())):
        rows.append(("", "the names that you gave for the gazetteer are readable"))
    if count := info.get("stored_names"):
        rows.append(("", f"the {count:,} names and corrections of --names are readable"))
    if info["unfinished"]:
        rows.append(("unfinished", "training was interrupted, and this is its last checkpoint"))
    text = tabulate([*rows, *_iter_training_rows(info)], tablefmt="plain", disable_numparse=True)
    return (
        f"{text}\n\n{format_quality(info)}"
        if "training" in info and not info["unfinished"]
        else text
    )
