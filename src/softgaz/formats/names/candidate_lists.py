"""Candidates as the paper's tools exchange them: `span ||| id | score || id | score ...`."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from softgaz.candidates import Candidates, Retriever
from softgaz.formats.delimited import TRIPLE_BAR
from softgaz.formats.files import read_lines
from softgaz.formats.names.pairs import LINK_FILE_ROLES
from softgaz.kb.entities import KB
from softgaz.text.normalize import make_lookup_key, normalize_text
from softgaz.utils.errors import InputError, quote_excerpt
from softgaz.utils.indexing import build_index

MIN_SHARED_SPAN_SHARE = 0.9  # of a candidate file's spans or of its corpus's, whichever are fewer


def format_candidates(spans: Sequence[str], candidates: Candidates, kb: KB) -> str:
    """Return a line for each of `spans`, with scores that parse back exactly."""
    rankings = map(candidates.get_ranking, range(len(spans)))
    lists = (" || ".join(f"{kb.get_id(e)} | {np.float32(s)!s}" for e, s in r) for r in rankings)
    return "".join(f"{span} ||| {listed}\n" for span, listed in zip(spans, lists, strict=True))


def _parse_line(line: str) -> tuple[str, list[tuple[str, float]]]:
    span, separator, listed = line.rpartition(TRIPLE_BAR)
    pairs = [item.split("|") for item in listed.split("||") if item.strip()]
    ranking = [(entity_id.strip(), float(score)) for entity_id, score in pairs]
    if not separator or any(math.isnan(score) for _, score in ranking):
        raise ValueError(line)
    return normalize_text(span), ranking


class CandidateFile(Retriever):
    """A retriever that returns the candidates that another tool wrote to `path`."""

    def __init__(self, path: Path, kb: KB, encoding: str = "utf-8") -> None:
        super().__init__(kb)
        self.path, self.rankings = path, dict[str, list[tuple[int, float]]]()
        by_id = build_index(map(kb.get_id, range(len(kb))))
        for number, line in enumerate(read_lines(path, encoding), 1):
            if not line.strip():
                continue
            try:
                span, ranking = _parse_line(line)
            except ValueError:
                is_link = line.count(TRIPLE_BAR) == len(LINK_FILE_ROLES) - 1
                raise InputError(
                    f"{path}:{number}: this is {'a link, ' if is_link else ''}not a candidate "
                    f"list: {quote_excerpt(line.strip())}. "
                    "Expected `span ||| id | score || id | score ...`."
                ) from None
            if unknown_ids := [entity_id for entity_id, _ in ranking if entity_id not in by_id]:
                advice = "Give the KB that these candidates were retrieved from."
                raise InputError(f"{path}:{number}: the KB has no id {unknown_ids[0]!r}. {advice}")
            self.rankings.setdefault(span, []).extend((by_id[i], score) for i, score in ranking)
        if not self.rankings:
            raise InputError(f"{path} is empty")

    def search(self, spans: Sequence[str]) -> Candidates:
        """Look up `spans`. Tools may omit spans without candidates, and lowercase the others."""
        return Candidates.of(
            [self.rankings.get(s, self.rankings.get(make_lookup_key(s), [])) for s in spans]
        )

    def check_corpus(self, spans: Iterable[str]) -> None:
        """Reject the file if it was made for a corpus with other `spans`."""
        expected = set(map(make_lookup_key, spans))
        listed = set(map(make_lookup_key, self.rankings))
        if (count := len(expected & listed)) < MIN_SHARED_SPAN_SHARE * min(
            len(expected), len(listed)
        ):
            raise InputError(
                f"{self.path} belongs to another corpus: only {count:,} of its {len(listed):,} "
                "spans are in this one. Retrieve them again for this corpus."
            )
