"""Tell Make the experiments' targets, their prerequisites, and which are out of date.

It writes a makefile of variables and prerequisites, and prints its path.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from softgaz.storage.manifest import hash_json
from softgaz.utils.errors import InputError
from study.build_cache import BuildStep
from study.goals import TABLE_GROUPS, TABLES
from study.languages import ROOT, RunOptions
from study.selection import RunSelection
from study.steps import (
    CodeMixedExperiment,
    LanguageExperiment,
    get_output_directories,
    has_retriever,
    parse_run_name,
)


def _iter_with_dependencies(steps: Iterable[BuildStep], seen: set[Path]) -> Iterator[BuildStep]:
    for step in steps:
        if step.target not in seen:
            seen.add(step.target)
            yield step
            yield from _iter_with_dependencies(step.dependencies, seen)


def _format_targets(steps: Iterable[BuildStep]) -> str:
    return " ".join(str(step.target.relative_to(ROOT)) for step in steps)


def list_goal_steps(goal: str, selection: RunSelection) -> list[BuildStep]:
    """Return the steps whose outputs the Make `goal` reads."""
    if goal == "features":
        return [
            experiment.plan_features(name)
            for experiment in selection.list_languages(TABLES["table2"])
            for name in (*selection.list_rows(TABLES["table2"], experiment)[1:], "nil-augment")
        ]
    if goal == "bench":
        features = LanguageExperiment.from_code("sin").plan_features("pbel-supervised")
        return [features] if "paper" in (selection.rows or ["paper"]) else []
    names = TABLE_GROUPS.get(goal, [goal])
    return [step for name in names for step in selection.iter_steps(TABLES[name])]


def _find_experiment_step(
    experiment: LanguageExperiment | CodeMixedExperiment, variable: str, path: Path
) -> BuildStep | None:
    """`path` is relative to the experiment's directory under the Make `variable`."""
    name = path.parts[0]
    if variable == "RUNS":
        return experiment.plan_run(name, *parse_run_name(path.stem))
    if path.suffix == ".npy":
        return experiment.plan_features(path.stem, *path.parts[:-1])
    if isinstance(experiment, CodeMixedExperiment):
        is_vectors = variable == "RETRIEVERS"
        return experiment.plan_vectors(name) if is_vectors else experiment.plan_corpus()
    if variable == "RETRIEVERS":
        return experiment.plan_retriever(name) if has_retriever(name) else None
    return experiment.plan_links() if variable == "FEATURES" else experiment.plan_corpus(path.stem)


def find_step(target: Path, options: RunOptions) -> BuildStep | None:
    """Return the step that builds a file that was given to Make as a goal."""
    for variable, directory in get_output_directories(options).items():
        if target.parent.parent.is_relative_to(directory):
            code, *parts = target.relative_to(directory).parts
            if code == "codemixed":
                return _find_experiment_step(CodeMixedExperiment(options), variable, Path(*parts))
            experiment = LanguageExperiment.from_code(code, options)
            return _find_experiment_step(experiment, variable, Path(*parts))
    return None


def build_makefile(goals: Sequence[str], selection: RunSelection) -> list[str]:
    """Return the lines of the makefile for `goals`."""
    directories = get_output_directories(selection.options)
    lines = [f"{name} := {path.relative_to(ROOT)}" for name, path in directories.items()]
    lines.append(f"TABLES := {' '.join([*TABLES, *TABLE_GROUPS])}")
    requested = []
    for goal in goals:
        if goal in (*TABLES, *TABLE_GROUPS, "features", "bench"):
            requested += (steps := list_goal_steps(goal, selection))
            lines.append(f"needs.{goal} := {_format_targets(steps)}")
        elif step := find_step(ROOT / goal, selection.options):
            requested.append(step)
    steps = list(_iter_with_dependencies(requested, set()))
    for step in steps:
        extras = " ".join(f"$(VENV)/has-{extra}" for extra in step.extras)
        lines.append(f"{_format_targets([step])}: | {_format_targets(step.dependencies)} {extras}")
    return [*lines, f"STALE := {_format_targets(step for step in steps if not step.is_current())}"]


def main() -> None:
    """Write the makefile for the command line's goals and options."""
    arguments = RunSelection.build_parser(__doc__).parse_args()
    try:
        lines = build_makefile(arguments.goals, RunSelection.from_arguments(arguments))
    except InputError as error:
        message = str(error).replace("$", "$$").replace("\n", " ")
        lines = ["define PROBLEM", message, "endef", "$(error $(PROBLEM))"]
    path = ROOT / "experiments/runs/.plans" / f"{hash_json(vars(arguments))[:12]}.mk"
    path.parent.mkdir(parents=True, exist_ok=True)
    # `write_text` needs a library, and .venv may not exist.
    temp_path = path.with_suffix(f".{os.getpid()}")
    temp_path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    temp_path.replace(path)
    sys.stdout.write(f"{path.relative_to(ROOT)}\n")


if __name__ == "__main__":
    main()
