"""The auxiliary corpora that `--with masakhaner` gives a language that MasakhaNER lacks."""

from collections.abc import Sequence

from softgaz.batches import Example
from softgaz.corpus import STANDARD_TYPES, Sentence
from softgaz.gazetteer import Gazetteer
from softgaz.resources.cldr import resolve_language_code
from softgaz.resources.corpora import list_masakhaner_corpora
from softgaz.trainers.corpus_sampling import sample_auxiliary_corpora
from softgaz.trainers.featurize import ExampleBuilder
from study.examples import RunData
from study.languages import DOWNLOADS


def build_auxiliary_examples(data: RunData, seed: int) -> list[Sequence[Example]]:
    """Return a sample of each other language's corpus, without any test sentence of `data`."""
    test_keys = {Sentence(tuple(example.tokens)).key for example in data.test}
    corpora = [
        [
            sentence.filter_types(STANDARD_TYPES)
            for sentence in corpus.read_sentences(DOWNLOADS)
            if sentence.key not in test_keys
        ]
        for corpus in list_masakhaner_corpora()
        if corpus.language != resolve_language_code(data.language_code)
    ]
    samples = sample_auxiliary_corpora(corpora, [example.tokens for example in data.training], seed)
    builder = ExampleBuilder(Gazetteer.load(data.inputs["gazetteer"].parent))
    return builder.build_examples(*samples)[0]
