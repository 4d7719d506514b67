"""Write one method's features for one language, as a `.npy` matrix over all tokens."""

from collections.abc import Sequence
from pathlib import Path

from softgaz.baselines import (
    BinaryGazetteer,
    augment_nil_mentions,
    compute_oracle_el,
    compute_oracle_gaz,
)
from softgaz.candidates import Spans
from softgaz.corpus import Sentence, load_corpus
from softgaz.features import FeatureMatrix, compute_soft_features, save_features
from softgaz.formats.names.candidate_lists import CandidateFile
from softgaz.gazetteer import Gazetteer
from softgaz.storage.atomic import write_atomically
from softgaz.utils.errors import InputError
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger
from study.languages import Language, resolve_file
from study.methods import ENCODERS
from study.sources import load_kb, load_pairs
from study.steps import CORPUS_PART_KEYS, LanguageExperiment, build_language_parser, has_retriever


def compute_features(
    method: str, language: Language, sentences: Sequence[Sentence], inputs: Sequence[Path]
) -> FeatureMatrix:
    """Return the features of `method`. `inputs` are the step's dependencies after the corpus."""
    tokens, label = [s.tokens for s in sentences], f"{language.code} {method} features"
    if has_retriever(method):
        return Gazetteer.load(inputs[0].parent).features(tokens, label)
    match method:
        case "candidates":
            candidates = CandidateFile(resolve_file(language.candidates), load_kb(language))
            candidates.check_corpus((spans := Spans.from_sentences(tokens)).texts)
            return compute_soft_features(spans, candidates, label)
        case "binary-gaz":
            entries = ((pair.title, pair.type) for pair in load_pairs(language.links))
            return BinaryGazetteer(entries).compute_features(tokens)
        case "oracle-el":
            return compute_oracle_el(load_corpus(inputs[0]))
        case "oracle-gaz":
            return compute_oracle_gaz(sentences, load_pairs(language.links))
        case "nil-augment":
            soft = FeatureMatrix.load(inputs[1], tokens)
            return augment_nil_mentions(soft, load_corpus(inputs[0]), load_pairs(language.links))
    raise InputError(f"the method {method!r} has no features")


def main() -> None:
    """Write the features, or the encoder vectors, that the command line names."""
    parser = build_language_parser(__doc__)
    parser.add_argument("--method", required=True)
    parser.add_argument("--part", choices=list(CORPUS_PART_KEYS), default="sample")
    arguments = parser.parse_args()
    experiment, method = LanguageExperiment.from_arguments(arguments), arguments.method
    (step := experiment.plan_features(method, arguments.part)).start(arguments)
    corpus_path, *inputs = (dependency.target for dependency in step.dependencies)
    sentences, label = load_corpus(corpus_path), f"{experiment.code} {method} features"
    tokens = [sentence.tokens for sentence in sentences]
    if method in ENCODERS:
        from softgaz.encoders.encoder import TransformerEncoder

        with step.write_output() as target, write_atomically(target) as temp_path:
            shape = TransformerEncoder(*ENCODERS[method]).encode_corpus(tokens, temp_path).shape
    else:
        matrix = compute_features(method, experiment.language, sentences, inputs)
        with step.write_output() as target:
            save_features([matrix], target, tokens)
        shape = matrix.values.shape
    logger.info(f"{label}: {shape[0]:,} tokens x {shape[1]} values")


if __name__ == "__main__":
    with handle_cli_errors():
        main()
