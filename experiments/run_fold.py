"""Train and test one fold. It saves the predictions, a log of the epochs, and the result."""

from softgaz.utils.exits import handle_cli_errors
from study.runner import execute_run
from study.steps import LanguageExperiment, build_language_parser, parse_run_name


def main() -> None:
    """Run the fold or split that the command line names."""
    parser = build_language_parser(__doc__)
    parser.add_argument("--method", required=True, help="a row, such as nofeat or pbel-supervised")
    parser.add_argument("--seed", type=int, help="default: the method's seed, which is 1")
    split_group = parser.add_mutually_exclusive_group(required=True)
    split_group.add_argument("--fold", type=int)
    split_group.add_argument(
        "--split", help="foldK, spare, or devS or testS for the official files and seed S"
    )
    arguments = parser.parse_args()
    split_name, seed = parse_run_name(arguments.split or f"fold{arguments.fold}")
    if arguments.seed is not None and arguments.seed < 0:
        parser.error("--seed is a whole number from 0 up")
    seed = seed if arguments.seed is None else arguments.seed
    execute_run(LanguageExperiment.from_arguments(arguments), arguments, split_name, seed)


if __name__ == "__main__":
    with handle_cli_errors():
        main()
