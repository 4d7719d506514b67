"""`softgaz explain`: how a sentence gets its features, laid out like the paper's Figure 1."""

from collections.abc import Container, Iterable, Iterator
from itertools import chain

from softgaz.candidates import iter_spans
from softgaz.corpus import MAX_SENTENCE_TOKENS
from softgaz.features import compute_candidate_values, get_family, get_value_names
from softgaz.linking.annotator import list_top_candidates
from softgaz.tagger import Tagger
from softgaz.utils.errors import InputError

MIN_SHOWN_VALUE = 0.005  # a smaller value would print as 0.00


def _format_values(names: Iterable[str], values: Iterable[float], families: Container[str]) -> str:
    pairs = ((n, v) for n, v in zip(names, values, strict=True) if get_family(n) in families)
    return (
        "  ".join(f"{name}={value:.2f}" for name, value in pairs if value >= MIN_SHOWN_VALUE)
        or "none"
    )


def explain_sentence(tagger: Tagger, sentence: str, *, all_families: bool = False) -> Iterator[str]:
    """Yield the lines of the explanation, for the model's first feature family or all of them."""
    tokens = [token.text for token in chain(*tagger.tokenizer(sentence))]
    if not 0 < len(tokens) <= MAX_SENTENCE_TOKENS:
        raise InputError(
            f"the sentence has {len(tokens):,} tokens: give 1 to {MAX_SENTENCE_TOKENS:,}"
        )
    families = list(
        map(get_family, tagger.model.columns if all_families else tagger.model.columns[:1])
    )
    if tagger.gazetteer is None:
        yield "This model has no gazetteer, so its spans have no candidates and no features."
    else:
        kb, spans = tagger.gazetteer.kb, list(iter_spans(tokens))
        candidates = tagger.gazetteer.search([text for _, _, text in spans])
        names = list(map("/".join, get_value_names(kb.type_names)))
        rows = compute_candidate_values(candidates, kb).tolist()
        yield "Spans, their best candidates, and the features that these give"
        for (start, length, _), top, row in zip(
            spans, list_top_candidates(candidates, kb), rows, strict=True
        ):
            yield f"\n{' '.join(tokens[start : start + length])}"
            yield from (f"    {c.score:.2f}  {c.type or '-':5}  {c.name}" for c in top)
            yield f"    features: {_format_values(names, row, families)}"
    yield "\nWords, their tags, and their features (family/span length/B or I/type)\n"
    matrix, (tags,) = tagger.features([tokens]), tagger.tag([tokens])
    for token, tag, row in zip(tokens, tags, matrix[0].tolist(), strict=True):
        yield f"{token}\t{tag}\t{_format_values(matrix.columns, row, families)}"
