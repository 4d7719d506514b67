"""Applying a user's name list or corrections to a teacher's labels."""

from collections.abc import Sequence
from dataclasses import replace

from softgaz.batches import Example
from softgaz.entities import Entity
from softgaz.inference.overrides import NameList
from softgaz.linking.annotator import LinkAnnotator
from softgaz.text.passages import Passage


def correct_labels(
    examples: Sequence[Example], names: NameList, annotator: LinkAnnotator
) -> list[Example]:
    """Return `examples` with the mentions that `tag --names` would make of theirs."""
    chunks = []
    for example in examples:
        passage = Passage.from_words(example.tokens)
        entities = [Entity.from_mention(passage, mention, 1) for mention in example.mentions]
        chunks.append([(passage, names.override_entities(passage, entities))])
    return [
        replace(example, mentions=[e.mention for e in names.corrections.correct_entities(entities)])
        for example, ((_, entities),) in zip(examples, annotator(chunks), strict=True)
    ]
