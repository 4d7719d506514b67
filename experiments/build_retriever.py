"""Build one language's retriever for one method: train its encoder and index the KB."""

from pkgutil import resolve_name

from softgaz.gazetteer import Gazetteer
from softgaz.registry import RETRIEVERS
from softgaz.storage.atomic import write_atomically
from softgaz.utils.errors import InputError
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger
from study.sources import load_gazetteer_data
from study.steps import LanguageExperiment, build_language_parser


def main() -> None:
    """Write a gazetteer without an alias table, since the experiments use only its features."""
    parser = build_language_parser(__doc__)
    parser.add_argument("--method", required=True, choices=[*RETRIEVERS, "pbel-zero-lists"])
    arguments = parser.parse_args()
    experiment, method = LanguageExperiment.from_arguments(arguments), arguments.method
    step, language = experiment.plan_retriever(method), experiment.language
    step.start(arguments)
    if method.startswith("pbel-zero") and not language.pivot:
        raise InputError(f"{language.name} has no pivot. Give one with PIVOT=FILE.")
    if method == "pbel-zero-lists":
        data = load_gazetteer_data(language, ["pivot"], with_link_files=False)
    else:
        data = load_gazetteer_data(language, step.language_keys)
    label, name = f"{experiment.code} {method}", method.removesuffix("-lists")
    gazetteer = Gazetteer(name, resolve_name(RETRIEVERS[name]).build(data.sources, label))
    with step.write_output() as target, write_atomically(target.parent) as directory:
        gazetteer.save(directory)
    logger.info(f"{label}: ready, over {len(gazetteer.kb):,} names")


if __name__ == "__main__":
    with handle_cli_errors():
        main()
