"""The documents of spaCy's DocBin as JSON Lines, with their tokens and spans."""

import json
import zlib
from collections.abc import Iterator

from spacy.tokens import DocBin
from spacy.vocab import Vocab

from softgaz.formats.converters.registry import MAX_DOCUMENT_BYTES, Source, check_expanded_size


def convert_docbin(source: Source) -> Iterator[str]:
    """Yield each document with its entities, or else with its span groups, each under its key."""
    expanded = zlib.decompressobj().decompress(source.data, MAX_DOCUMENT_BYTES + 1)
    check_expanded_size(source.path, len(expanded))
    for doc in DocBin().from_bytes(source.data).get_docs(Vocab()):
        groups = {"spans": doc.ents} if doc.ents or not doc.spans else doc.spans
        record = {"text": doc.text, "tokens": [token.text for token in doc]}
        record |= {k: [[s.start_char, s.end_char, s.label_] for s in v] for k, v in groups.items()}
        record["answer"] = "accept" if doc.has_annotation("ENT_IOB") or doc.spans else "ignore"
        yield json.dumps(record, ensure_ascii=False)
