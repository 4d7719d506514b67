"""A table as Markdown, LaTeX and CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tabulate import LATEX_ESCAPE_RULES, tabulate

from softgaz.storage.atomic import write_text


@dataclass
class Table:
    """A table's formatted `rows`, and its `records` for programs."""

    title: str
    header: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    records: list[dict[str, object]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def format_markdown(self) -> str:
        """Return aligned Markdown, which is also readable in a terminal."""
        grid = tabulate(self.rows, self.header, "github", disable_numparse=True)
        notes = "".join(f"- {note}\n" for note in self.notes)
        return f"**{self.title}**\n\n{grid}\n" + (notes and f"\n{notes}")

    def format_latex(self) -> str:
        """Return LaTeX that needs the booktabs package."""
        grid = tabulate(self.rows, self.header, "latex_booktabs", disable_numparse=True)
        escapes = str.maketrans(LATEX_ESCAPE_RULES)
        caption = " ".join([f"{self.title}.", *self.notes]).translate(escapes)
        text = f"\\begin{{table}}\n\\centering\n{grid}\n\\caption{{{caption}}}\n\\end{{table}}\n"
        return text.replace("±", r"$\pm$")

    def format_csv(self) -> str:
        """Return the records as CSV."""
        stream = io.StringIO()
        writer = csv.DictWriter(stream, list(self.records[0]), lineterminator="\n")
        writer.writeheader()
        for record in self.records:
            writer.writerow(
                {k: f"{v:.2f}" if isinstance(v, float) else v for k, v in record.items()}
            )
        return stream.getvalue()

    def save(self, stem: Path) -> None:
        """Write the table in all three formats, with the path `stem`."""
        write_text(stem.with_suffix(".md"), self.format_markdown())
        write_text(stem.with_suffix(".tex"), self.format_latex())
        write_text(stem.with_suffix(".csv"), self.format_csv())
