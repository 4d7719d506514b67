"""WikiMen (section 5.2): candidates by how often a phrase, or a word, names each entity."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from softgaz.candidates import MAX_CANDIDATES, Candidates, Ranking, Retriever
from softgaz.kb.entities import KB, RetrieverSources
from softgaz.storage.arrays import validate_range
from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import read_json
from softgaz.text.normalize import make_lookup_key
from softgaz.utils.errors import InputError

MIN_CONFIDENT_PROBABILITY = 0.5  # exclusive

type RankingTable = dict[str, list[tuple[int, float]]]


def _normalize_counts(counts: dict[str, Counter[int]]) -> RankingTable:
    return {
        key: [(entity, count / total) for entity, count in entities.most_common(MAX_CANDIDATES)]
        for key, entities in counts.items()
        if (total := entities.total())
    }


class WikiMention(Retriever):
    """Ranks by P(entity | phrase), and falls back to P(entity | word)."""

    def __init__(self, kb: KB, phrases: RankingTable, words: RankingTable) -> None:
        super().__init__(kb)
        self.phrases, self.words = phrases, words

    @classmethod
    def build(cls, sources: RetrieverSources, label: str) -> Self:
        """Count the titles of the name pairs and anchors, and the words of those titles."""
        phrases: dict[str, Counter[int]] = defaultdict(Counter)
        words: dict[str, Counter[int]] = defaultdict(Counter)
        pairs = [*(sources.pairs or sources.pivot), *sources.anchors]
        for pair in pairs:
            if (entity := sources.kb.by_name.get(pair.english)) is not None:
                phrases[make_lookup_key(pair.title)][entity] += pair.count
                for word in dict.fromkeys(make_lookup_key(pair.title).split()):
                    words[word][entity] += pair.count
        if not phrases:
            raise InputError(
                "no name pair has its English name in the KB, so none can be retrieved"
            )
        retriever = cls(sources.kb, _normalize_counts(phrases), _normalize_counts(words))
        retriever.report = {"pairs": len(pairs)}
        return retriever

    def _rank(self, phrase: str) -> Ranking:
        if phrase in self.phrases:
            return self.phrases[phrase]
        words = phrase.split()
        return [
            p for word in words for p in self.words.get(word, [])[: MAX_CANDIDATES // len(words)]
        ]

    def search(self, spans: Sequence[str]) -> Candidates:
        """Look up each of `spans`, ignoring case."""
        phrases = [make_lookup_key(span) for span in spans]
        candidates = Candidates.of([self._rank(phrase) for phrase in phrases])
        candidates.is_confident[:] = [phrase in self.phrases for phrase in phrases]
        candidates.is_confident[candidates.scores[:, 0] <= MIN_CONFIDENT_PROBABILITY] = False
        return candidates

    def save(self, directory: Path) -> None:
        """Write the KB and `wikimention.json` in `directory`."""
        super().save(directory)
        write_json(directory / "wikimention.json", {"phrases": self.phrases, "words": self.words})

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read what `save` wrote."""
        kb, tables = KB.load(directory), read_json(directory / "wikimention.json")
        rankings = [*tables["phrases"].values(), *tables["words"].values()]
        validate_range(
            "entities", [entity for pairs in rankings for entity, _ in pairs], 0, len(kb)
        )
        return cls(kb, tables["phrases"], tables["words"])
