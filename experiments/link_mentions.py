"""Give each mention of a sample its entity link: gold if the corpus has links, else automatic."""

from collections.abc import Sequence
from dataclasses import replace

from softgaz.corpus import NIL, Sentence, load_corpus, write_corpus
from softgaz.storage.manifest import write_record
from softgaz.storage.schema import Record
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger
from study.autolink import AutoLinker
from study.languages import Language, resolve_file
from study.retrieval import count_links, read_link_labels
from study.sources import load_kb, load_pairs
from study.steps import LanguageExperiment, build_language_parser


def evaluate_rule(language: Language, sentences: Sequence[Sentence]) -> Record | None:
    """Count the correct automatic links among the labeled mentions of the standard sample."""
    name = language.link_labels
    labeled = read_link_labels(resolve_file(name), sentences) if name else []
    return count_links([label.mention.link for label in labeled], labeled) if labeled else None


def main() -> None:
    """Write the linked sample, and a record of how it was linked."""
    arguments = build_language_parser(__doc__).parse_args()
    experiment = LanguageExperiment.from_arguments(arguments)
    step, language = experiment.plan_links(), experiment.language
    step.start(arguments)
    sentences = load_corpus(step.dependencies[0].target)
    if has_gold := any(mention.link for sentence in sentences for mention in sentence.mentions):
        sentences = [
            replace(s, mentions=tuple(replace(m, link=m.link or NIL) for m in s.mentions))
            for s in sentences
        ]
    else:
        kb = load_kb(language)
        pairs = load_pairs(language.links, kb) + load_pairs(language.pivot, kb)
        sentences = AutoLinker(kb, pairs).link_sentences(sentences)
    record = {
        "links": "gold" if has_gold else "automatic",
        "rule": None if has_gold else evaluate_rule(language, sentences),
        "gazetteer": sum(pair.type is not None for pair in load_pairs(language.links)),
    }
    with step.write_output() as target:
        write_corpus(target, sentences)
        write_record(target.with_suffix(".json"), "corpus", record)
    logger.info(f"{language.code}: {record['links']} entity links")


if __name__ == "__main__":
    with handle_cli_errors():
        main()
