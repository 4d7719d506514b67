"""The runs of a table that Make's options select."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from softgaz.utils.errors import InputError
from study.build_cache import BuildStep
from study.goals import TableSpec
from study.languages import Language, RunOptions, load_languages
from study.methods import Method
from study.steps import CodeMixedExperiment, Experiment, LanguageExperiment


def _split_list(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _parse_integers(text: str) -> list[int] | None:
    items = _split_list(text)
    return sorted(set(map(int, items))) if all(map(str.isdecimal, items)) else None


def _validate_corpus(language: Language, spec: TableSpec) -> None:
    if spec.split == "test" and not language.official:
        raise InputError(f"{language.name} has no official splits in experiments/languages.toml")
    if not (language.corpus or language.lorelei or (language.official and spec.default_codes)):
        reason = "has only official splits" if language.official else "has no open corpus"
        raise InputError(
            f"{language.name} {reason}. Supply one: add CORPUS=FILE for a CoNLL file, "
            "or LORELEI=DIR for a LORELEI pack, as in: make table2 "
            f"LANG={language.code} CORPUS=corpus.conll"
        )


@dataclass(frozen=True)
class RunSelection:
    """Make's options: those that select runs, and the `options` that change them."""

    lang: str = ""
    folds: str = ""
    seeds: str = ""
    rows: str = ""
    options: RunOptions = field(default_factory=RunOptions)

    @staticmethod
    def build_parser(description: str | None) -> argparse.ArgumentParser:
        """Return a parser of goals and of all the options."""
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("goals", nargs="*")
        for name in ("lang", "folds", "seeds", "rows"):
            parser.add_argument(f"--{name}", default="", help=f"as Make's {name.upper()}=")
        RunOptions.add_arguments(parser)
        return parser

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> RunSelection:
        """Return the selection that `build_parser` parsed."""
        options = RunOptions.from_arguments(arguments)
        return cls(arguments.lang, arguments.folds, arguments.seeds, arguments.rows, options)

    def list_languages(self, spec: TableSpec) -> list[LanguageExperiment]:
        """Return the experiments of LANG=, or else of the table's default languages."""
        codes = list(dict.fromkeys(_split_list(self.lang or spec.default_codes)))
        options = self.options
        has_files = options.user_corpus or options.links or options.pivot or options.candidates
        if has_files and len(codes) != 1:
            raise InputError(
                "CORPUS=, LORELEI=, LINKS=, PIVOT= and CANDIDATES= need "
                "one language, as in LANG=orm"
            )
        codes = codes or [
            code
            for code, language in load_languages().items()
            if language.corpus and not language.on_request
        ]
        experiments = [LanguageExperiment.from_code(code, options) for code in codes]
        for experiment in experiments:
            _validate_corpus(experiment.language, spec)
        return experiments

    def list_experiments(self, spec: TableSpec) -> Sequence[Experiment]:
        """Return the experiments of the table `spec`."""
        is_codemixed = spec.default_codes == "codemixed"
        return [CodeMixedExperiment(self.options)] if is_codemixed else self.list_languages(spec)

    def list_rows(self, spec: TableSpec, experiment: Experiment) -> list[str]:
        """Return the table's rows. ROWS= replaces them if the table can show any row."""
        rows, is_table2 = list(spec.list_rows(experiment)), spec.builder.endswith("build_table2")
        if self.rows and (is_table2 or spec.split != "fold"):
            rows = ["nofeat"] * is_table2 + _split_list(self.rows)
        if is_table2 and self.options.candidates:
            rows.append("candidates")
        return list(dict.fromkeys(rows))

    def _list_splits(self, spec: TableSpec, experiment: Experiment) -> list[str]:
        if not isinstance(experiment, LanguageExperiment) or spec.split == "test":
            return ["test"]
        language = experiment.language
        if spec.split == "spare":
            return ["spare" if language.corpus or language.lorelei else "dev"]
        folds = _parse_integers(self.folds)
        if folds is None or any(fold >= language.folds for fold in folds):
            raise InputError(
                f'FOLDS is a list of fold numbers from 0 to {language.folds - 1}, as in FOLDS="0 3"'
            )
        return [f"fold{fold}" for fold in folds or range(language.folds)]

    def _list_seeds(self, spec: TableSpec, method: Method) -> list[int]:
        if (seeds := _parse_integers(self.seeds)) is None:
            raise InputError('SEEDS is a list of whole numbers, as in SEEDS="1 2 3"')
        if method.recipe == "crfsuite":  # it is deterministic
            return [method.seed]
        seed_count = 1 if spec.split == "fold" else spec.seed_count
        return seeds or list(range(method.seed, method.seed + seed_count))

    def list_runs(self, spec: TableSpec, experiment: Experiment) -> dict[str, list[BuildStep]]:
        """Return each row's runs, ordered by seed."""
        splits = self._list_splits(spec, experiment)
        return {
            row: [
                experiment.plan_run(row, split, seed)
                for seed in self._list_seeds(spec, experiment.resolve_method(row))
                for split in splits
            ]
            for row in self.list_rows(spec, experiment)
        }

    def iter_steps(self, spec: TableSpec) -> Iterator[BuildStep]:
        """Yield the steps whose outputs the table reads."""
        for experiment in self.list_experiments(spec):
            if isinstance(experiment, LanguageExperiment) and spec.split == "fold":
                yield experiment.plan_links()
            yield from chain.from_iterable(self.list_runs(spec, experiment).values())
