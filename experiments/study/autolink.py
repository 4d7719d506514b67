"""Automatic entity links for corpora without gold ones: a fixed rule that uses no trained model.

A mention takes the first of these that finds an entity, and is otherwise NIL:
1. a title of the pairs or the pivot, or an English name of the mention's type, spelled the same;
2. such a title with a short prefix or suffix, or spelled nearly the same;
3. an English name of the mention's type with the same consonants and similar vowels (but a
   person's name in Latin letters keeps its spelling from language to language);
4. for one word of a person's name, the linked full name in the corpus that most often has it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from rapidfuzz import fuzz, process

from softgaz.corpus import NIL, Mention, Sentence
from softgaz.kb.entities import KB, NamePair
from softgaz.text.phonetic import (
    QUALIFIER,
    extract_consonants,
    merge_similar_sounds,
    romanize_alphanumerics,
)

MAX_PREFIX_LETTERS, MAX_SUFFIX_LETTERS, MIN_STEM_LETTERS = 2, 3, 4
MIN_TITLE_SIMILARITY, MIN_NAME_SIMILARITY = 88, 85  # percent
MIN_CONSONANTS = 5


class AutoLinker:
    """Links mentions to `kb`, through the titles of `pairs` and the English names."""

    def __init__(self, kb: KB, pairs: Sequence[NamePair]) -> None:
        self.kb = kb
        # By whether the entity is a person, since corpora tag an acting country or city as ORG.
        self.titles: dict[bool, dict[str, int]] = defaultdict(dict)
        for pair in pairs:
            if (entity := kb.by_name.get(pair.english)) is not None:
                key = merge_similar_sounds(romanize_alphanumerics(QUALIFIER.sub("", pair.title)))
                self.titles[kb.get_type(entity) == "PER"].setdefault(key, entity)
        self.paired_entities = {kb.by_name[p.english] for p in pairs if p.english in kb.by_name}
        self.by_spelling: dict[tuple[str | None, str], int] = {}
        self.by_consonants: dict[tuple[str | None, str], list[tuple[str, int]]] = defaultdict(list)
        for entity, name in enumerate(kb.names):
            entity_type, spelling = kb.get_type(entity), romanize_alphanumerics(name)
            self.by_spelling.setdefault((entity_type, spelling), entity)
            key = merge_similar_sounds(spelling)
            self.by_consonants[entity_type, extract_consonants(key)].append((key, entity))

    def _match_title(self, key: str, entity_type: str) -> int | None:
        titles = self.titles[entity_type == "PER"]
        affix_lengths = product(range(MAX_PREFIX_LETTERS + 1), range(MAX_SUFFIX_LETTERS + 1))
        for prefix, suffix in sorted(affix_lengths, key=sum):
            stem = key[prefix : len(key) - suffix]
            if len(stem) >= max(MIN_STEM_LETTERS, 2 * (prefix + suffix) + 1) and stem in titles:
                return titles[stem]
        nearest = process.extractOne(
            key, list(titles), scorer=fuzz.ratio, score_cutoff=MIN_TITLE_SIMILARITY
        )
        return titles[nearest[0]] if nearest and len(key) > MIN_STEM_LETTERS else None

    def _match_consonants(self, key: str, entity_type: str) -> int | None:
        """Few consonants match many names, so they must closely match an entity of the pairs."""
        matches = []
        for stem in (key, key[1:], key[:-1]):
            consonants = extract_consonants(stem)
            for name, entity in self.by_consonants.get((entity_type, consonants), ()):
                # Many scripts leave `a` unwritten.
                similarity = fuzz.ratio(stem.replace("a", ""), name.replace("a", ""))
                is_long = len(consonants) >= MIN_CONSONANTS and similarity >= MIN_NAME_SIMILARITY
                is_paired = entity in self.paired_entities and len(stem) >= MIN_STEM_LETTERS
                if is_long or (is_paired and similarity >= MIN_TITLE_SIMILARITY):
                    matches.append((similarity, stem == key, -entity))
        return -max(matches)[2] if matches else None

    def find_entity(self, text: str, entity_type: str) -> int | None:
        """Return the index in the KB of the entity that rules 1 to 3 find."""
        if not (spelling := romanize_alphanumerics(text)):
            return None
        key, is_person = merge_similar_sounds(spelling), entity_type == "PER"
        is_distinctive = text.isascii() or len(spelling) > MIN_STEM_LETTERS
        matches = (
            self.titles[is_person].get(key),
            self.by_spelling.get((entity_type, spelling)) if is_distinctive else None,
            self._match_title(key, entity_type),
            None if text.isascii() and is_person else self._match_consonants(key, entity_type),
        )
        return next((entity for entity in matches if entity is not None), None)

    def link_sentences(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        """Give every mention a KB id or NIL."""
        name_counts = Counter((s.get_text(m), m.type) for s in sentences for m in s.mentions)
        entities = {name: self.find_entity(*name) for name in name_counts}
        entities_by_word: dict[str, Counter[int | None]] = defaultdict(Counter)
        for (text, entity_type), count in name_counts.items():
            if entity_type == "PER" and " " in text:
                for word in map(romanize_alphanumerics, text.split()):
                    entities_by_word[word][entities[text, entity_type]] += count

        def link(sentence: Sentence, mention: Mention) -> Mention:
            text = sentence.get_text(mention)
            entity = entities[text, mention.type]
            full_names = entities_by_word.get(romanize_alphanumerics(text))
            if mention.type == "PER" and " " not in text and full_names:
                entity = full_names.most_common(1)[0][0]
            return replace(mention, link=NIL if entity is None else self.kb.get_id(entity))

        return [replace(s, mentions=tuple(link(s, m) for m in s.mentions)) for s in sentences]
