"""Print a goal's tables from the finished runs, and save them beside the runs.

The goal `report` rebuilds the published tables instead.
"""

import sys
from itertools import chain
from pkgutil import resolve_name
from typing import cast

from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger
from study.counts import FoldResults
from study.goals import TABLE_GROUPS, TABLES, TableSpec
from study.languages import ROOT
from study.published_baseline import summarize_trial
from study.render import Table
from study.report import write_report
from study.selection import RunSelection
from study.steps import get_output_directories


def build_table(spec: TableSpec, selection: RunSelection) -> Table:
    """Build the table `spec` from the runs of `selection`."""
    data: object
    if spec.split == "fold":
        data = [
            FoldResults.from_runs(experiment, selection.list_runs(spec, experiment))
            for experiment in selection.list_languages(spec)
        ]
    else:
        data = {
            experiment.code: [
                summary
                for steps in selection.list_runs(spec, experiment).values()
                for summary in summarize_trial(experiment, steps)
            ]
            for experiment in selection.list_experiments(spec)
        }
    return cast(Table, resolve_name(spec.builder)(data))


def main() -> None:
    """Build the tables of the command line's goals."""
    arguments = RunSelection.build_parser(__doc__).parse_args()
    selection = RunSelection.from_arguments(arguments)
    runs_directory = get_output_directories(selection.options)["RUNS"]
    for goal in chain.from_iterable(TABLE_GROUPS.get(name, [name]) for name in arguments.goals):
        if goal == "report":
            write_report(directory := runs_directory / "report")
            logger.info(f"The published tables and plots are in {directory.relative_to(ROOT)}")
            continue
        table = build_table(TABLES[goal], selection)
        codes = [experiment.code for experiment in selection.list_experiments(TABLES[goal])]
        table.save(runs_directory / "tables" / "-".join([goal, *codes]))
        sys.stdout.write(f"\n{table.format_markdown()}")


if __name__ == "__main__":
    with handle_cli_errors():
        main()
