"""The build steps of the experiments: the output and the dependencies of each."""

import argparse
import re
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self, override

from softgaz.registry import FAMILY_SETS, RECIPES, RETRIEVERS
from softgaz.storage.manifest import hash_json
from softgaz.utils.errors import InputError
from study.build_cache import BuildStep
from study.languages import ROOT, Language, RunOptions, resolve_language
from study.methods import (
    BASE_ENCODER,
    ENCODERS,
    Method,
    get_best_soft_method,
    resolve_codemixed_method,
    resolve_method,
)

# The keys of languages.toml that each step reads.
SAMPLE_KEYS = ("size", "folds", "corpus", "draw_first", "never_draw", "lorelei")
READER_KEYS = ("encoding", "split_after", "drop_broken")
CORPUS_PART_KEYS = {
    "sample": SAMPLE_KEYS,
    "spare": (*SAMPLE_KEYS, "spare_only"),
    "official": ("official", "folds"),
}
RETRIEVER_KEYS = {  # besides `kb` and `links`; an unlisted retriever reads `pivot` and `anchors`
    "wikimen": ("anchors",),
    "pbel-supervised": (),
    "pbel-zero": ("pivot",),
    "pbel-calibrated": ("pivot",),
    "plus": ("pivot", "lang"),
}
# The modules that a run imports only for some methods.
RECIPE_MODULES = {
    "crfsuite": ("study.linear_crf",),
    "window": ("codemixed.tagger",),
    "plus": ("study.plus_runs",),
    "command": ("study.command_runs",),
}
TRIAL_MODULES = {"with-masakhaner": ("study.auxiliary_corpora",), "planted": ("study.label_noise",)}
ENCODER_MODULE = "softgaz.encoders.encoder"


def _get_module(registry_entry: str) -> str:
    return registry_entry.partition(":")[0]


def get_output_directories(options: RunOptions) -> dict[str, Path]:
    """Return the directories by Make variable. Other `options` never replace the standard runs."""

    def format_options(*names: str) -> str:
        values = ((name, value) for name in names if (value := getattr(options, name)))
        return "+".join(f"{n}-{v if v.isalnum() else hash_json(v)[:8]}" for n, v in values)

    corpus, names = ("corpus", "lorelei", "size"), ("kb", "links", "pivot")
    return {
        "PREPARED": ROOT / "data/prepared" / format_options(*corpus),
        "RETRIEVERS": ROOT / "data/retrievers" / format_options(*names),
        "FEATURES": ROOT / "data/features" / format_options(*corpus, *names),
        "RUNS": ROOT / "experiments/runs" / format_options(*corpus, *names, "epochs"),
    }


def parse_run_name(name: str) -> tuple[str, int | None]:
    """Return the split and the seed in a name such as `fold3`, `spare-seed2` or `test1`."""
    if not (match := re.fullmatch(r"(fold\d+|spare)(?:-seed(\d+))?|(dev|test)(\d+)", name)):
        raise InputError(f"unknown split {name!r}: use foldK, spare, devS or testS")
    seed = match[2] or match[4]
    return match[1] or match[3], int(seed) if seed else None


def has_retriever(method_name: str) -> bool:
    """Return whether the method's features come from a stored retriever."""
    return method_name in RETRIEVERS or method_name == "pbel-zero-lists"


@dataclass(frozen=True)
class Experiment(ABC):
    """An annotated corpus on which taggers are trained, under one set of options."""

    options: RunOptions

    @property
    @abstractmethod
    def code(self) -> str:
        """The name of its directories."""

    @abstractmethod
    def resolve_method(self, row_name: str) -> Method:
        """Return the configuration of a row."""

    @abstractmethod
    def plan_inputs(self, method: Method, split: str) -> dict[str, BuildStep]:
        """Return the steps for a run's `corpus`, and any other inputs, by role."""

    def get_directory(self, variable: str) -> Path:
        """Return this experiment's subdirectory of one of `get_output_directories`."""
        return get_output_directories(self.options)[variable] / self.code

    def plan_run(self, row_name: str, split: str, seed: int | None = None) -> BuildStep:
        """Return the step that trains and tests one tagger."""
        method = self.resolve_method(row_name)
        if split in ("dev", "test"):
            stem = f"{split}{method.seed if seed is None else seed}"
        else:
            stem = split if seed in (None, method.seed) else f"{split}-seed{seed}"
        entries = RECIPES.get("plus" if method.recipe == "command" else method.recipe, ())
        modules = ("run_fold", *map(_get_module, entries), *RECIPE_MODULES.get(method.recipe, ()))
        return BuildStep(
            self.get_directory("RUNS") / row_name / f"{stem}.json",
            modules + TRIAL_MODULES.get(method.trial, ()),
            [asdict(method), FAMILY_SETS[method.families], entries],
            tuple(self.plan_inputs(method, split).values()),
        )


@dataclass(frozen=True)
class LanguageExperiment(Experiment):
    """The soft-gazetteer paper's experiments on one language."""

    language: Language

    @classmethod
    def from_code(cls, code: str, options: RunOptions | None = None) -> Self:
        """Return the experiment of the language `code`."""
        return cls(options or RunOptions(), resolve_language(code, options))

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> Self:
        """Return the experiment that `build_language_parser` parsed."""
        return cls.from_code(arguments.lang, RunOptions.from_arguments(arguments))

    @property
    @override
    def code(self) -> str:
        return self.language.code

    @override
    def resolve_method(self, row_name: str) -> Method:
        return resolve_method(self.language, self.options, row_name)

    def plan_corpus(self, part: str = "sample") -> BuildStep:
        """Return the step for the folds' sample, the spare sentences or the official files."""
        target = self.get_directory("PREPARED") / f"{part}.jsonl"
        keys = (*CORPUS_PART_KEYS[part], *READER_KEYS)
        return BuildStep(target, ("prepare_data",), part, (), self.language, keys)

    def plan_links(self) -> BuildStep:
        """Return the step that links the sample's mentions."""
        target = self.get_directory("FEATURES") / "linked.jsonl"
        keys, dependencies = ("kb", "links", "pivot", "link_labels"), (self.plan_corpus(),)
        return BuildStep(target, ("link_mentions",), None, dependencies, self.language, keys)

    def plan_retriever(self, method_name: str) -> BuildStep:
        """Return the step that builds a gazetteer."""
        entry = RETRIEVERS[name := method_name.removesuffix("-lists")]
        target = self.get_directory("RETRIEVERS") / method_name / "gazetteer.json"
        keys = ("kb", "links", *RETRIEVER_KEYS.get(name, ("pivot", "anchors")))
        modules = ("build_retriever", _get_module(entry))
        return BuildStep(target, modules, [method_name, entry], (), self.language, keys)

    def plan_features(self, name: str, part: str = "sample") -> BuildStep:
        """Return the step that precomputes the features or encoder vectors `name`."""
        dependencies, modules = [self.plan_corpus(part)], ["precompute_features"]
        keys: tuple[str, ...] = ()
        if name in ENCODERS:
            modules.append(ENCODER_MODULE)
        elif has_retriever(name):
            dependencies.append(retriever := self.plan_retriever(name))
            modules += retriever.modules[1:]
        else:
            keys = ("links", "candidates", "kb") if name == "candidates" else ("links",)
        if name in ("oracle-el", "nil-augment"):
            dependencies.append(self.plan_links())
        if name == "nil-augment":
            dependencies.append(self.plan_features(get_best_soft_method(self.language)))
        target = self.get_directory("FEATURES") / ("" if part == "sample" else part) / f"{name}.npy"
        return BuildStep(
            target, tuple(modules), ENCODERS.get(name), tuple(dependencies), self.language, keys
        )

    @override
    def plan_inputs(self, method: Method, split: str) -> dict[str, BuildStep]:
        part = {"fold": "sample", "spare": "spare"}.get(split.rstrip("0123456789"), "official")
        inputs = {"corpus": self.plan_corpus(part)}
        inputs |= {
            role: self.plan_features(name, part)
            for role in ("features", "vectors")
            if (name := getattr(method, role))
        }
        if method.trial == "with-masakhaner" or method.recipe == "command":
            inputs["gazetteer"] = self.plan_retriever("plus")
        is_student = method.recipe == "command" and not method.is_new_language
        if is_student and not (part == "official" and self.language.raw):
            raise InputError("`student` is for the official splits of a language with `raw` text")
        return inputs


@dataclass(frozen=True)
class CodeMixedExperiment(Experiment):
    """The code-mixed paper's experiments."""

    @property
    @override
    def code(self) -> str:
        return "codemixed"

    @override
    def resolve_method(self, row_name: str) -> Method:
        return resolve_codemixed_method(self.options, row_name)

    def plan_corpus(self) -> BuildStep:
        """Return the step that writes the annotated tweets."""
        return BuildStep(self.get_directory("PREPARED") / "official.jsonl", ("run_codemixed",))

    def plan_vectors(self, name: str = "vectors") -> BuildStep:
        """Return the step that builds the embedding tables `name`."""
        target = self.get_directory("RETRIEVERS") / name / "vectors.json"
        if name == "vectors":
            return BuildStep(target, ("run_codemixed", "codemixed.pretrain"))
        modules = ("run_codemixed", "codemixed.vectors", "sklearn", ENCODER_MODULE)
        return BuildStep(target, modules, BASE_ENCODER, (self.plan_corpus(), self.plan_vectors()))

    def plan_features(self, name: str) -> BuildStep:
        """Return the step that precomputes the features or encoder vectors `name`."""
        target = self.get_directory("FEATURES") / f"{name}.npy"
        modules = ["softgaz.gazetteer", "softgaz.resources.gazetteer_data"]
        modules = ["run_codemixed", *([ENCODER_MODULE] if name in ENCODERS else modules)]
        return BuildStep(target, tuple(modules), ENCODERS.get(name), (self.plan_corpus(),))

    @override
    def plan_inputs(self, method: Method, split: str) -> dict[str, BuildStep]:
        inputs = {"corpus": self.plan_corpus()}
        if method.recipe == "window":
            return inputs | {"vectors": self.plan_vectors(method.vectors)}
        return inputs | {
            role: self.plan_features(name)
            for role in ("features", "vectors")
            if (name := getattr(method, role))
        }


def build_step_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that every step's script takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--unless-current", action="store_true", help="do nothing if the output is current"
    )
    RunOptions.add_arguments(parser)
    return parser


def build_language_parser(description: str | None) -> argparse.ArgumentParser:
    """Return `build_step_parser`, with the option `--lang`."""
    parser = build_step_parser(description)
    parser.add_argument("--lang", required=True, help="a language of experiments/languages.toml")
    return parser
