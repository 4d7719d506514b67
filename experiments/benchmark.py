"""Measure speed and memory on one core, and write `experiments/runs/benchmark.json`.

Each measurement runs in a new process: DyNet's flags are fixed at import, and peak memory is per
process. The models are trained two at a time, and their CPU time counts. All else runs alone.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import re
import resource
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from softgaz.storage.atomic import write_text
from softgaz.storage.schema import Record
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger
from study.bench import calls, release, systems
from study.languages import ROOT
from study.provenance import get_blas_kernels, get_commit, get_processor
from study.speed_tables import build_speed_tables

TRAINED_SYSTEMS = ("encoder-large", "spacy", "encoder", "plus", "xlmr", "plus-nofeat", "crfsuite")
TAGGING_ROUNDS, ARTICLE_ROUNDS = 7, 3  # in which the systems alternate; the fastest run counts
RATE = "tokens_per_second"


def _run_measurement(function: str, arguments: Sequence[object], *, autobatch: bool) -> Record:
    if autobatch:
        import dynet_config

        dynet_config.set(mem="512", random_seed=1, autobatch=1)
        import dynet  # noqa: F401  (the first import reads the flags)
    result = resolve_name(f"study.bench.{function}")(*arguments)
    max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {**result, "peak_mb": calls.convert_to_mb(max_rss)}


def run_isolated(function: str, *arguments: object, autobatch: bool = False) -> Record:
    """Call `function` of `study.bench` in a new process, and add its peak memory."""
    logger.info(" ".join(map(str, ("measuring", function, *arguments))))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run_measurement, function, arguments, autobatch=autobatch).result()


@cache
def _train_system(system: str) -> Record:
    if system == "xlmr":
        result = run_isolated("systems:measure_fine_tuning")
    else:
        result = run_isolated("systems:measure_training", system, Path(system))
    result["train_peak_mb"] = result.pop("peak_mb")
    return result


def _train_systems(names: Sequence[str]) -> dict[str, Record]:
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(names, pool.map(_train_system, names), strict=True))


@cache
def _build_gazetteer() -> Record:
    run_isolated("calls:download_data")
    line = f"gazetteer --lang {systems.MAIN_LANGUAGE} --out gazetteer"
    return {f"softgaz {line}": {calls.INPUT_SIZES[0]: calls.measure_command(line)}}


def compare_systems() -> Record:
    """Train each system, and measure its F1 and throughput."""
    results: Record = _train_systems(TRAINED_SYSTEMS) | {"xlmr-bfloat16": {}}
    for round_index in range(TAGGING_ROUNDS):  # other programs can only slow a run
        for system, result in results.items():
            if not (round_index and system.startswith(("xlmr", "encoder"))):
                run = run_isolated("systems:measure_tagging", system, Path(system))
                result |= run if run[RATE] > result.get(RATE, 0) else {}
    return results


def measure_articles() -> Record:
    """Measure `pipe`. spaCy's speed is independent of training, so one model reads all texts."""
    _train_systems(["spacy", "plus"])
    rates: Record = defaultdict(dict)
    for code in systems.ARTICLE_LANGUAGES:
        model = "plus" if code == systems.MAIN_LANGUAGE else code
        if model != "plus":
            calls.measure_command(f"train --lang {code} --no-teacher --out {model}")
        for system, directory in [("plus", model), ("spacy", "spacy")] * ARTICLE_ROUNDS:
            rate = run_isolated("systems:measure_pipe", system, Path(directory), code)[RATE]
            rates[code][system] = max(rate, rates[code].get(system, 0))
    return {"rates": rates, "network": run_isolated("systems:measure_network", Path("plus"))}


def compare_release() -> Record:
    """Measure `softgaz tag` against the last release, on a model that the release trains."""
    token_count = run_isolated("calls:write_inputs")["tokens"]["large"][0]
    return {"tokens": token_count, **release.compare_tagging(ARTICLE_ROUNDS)}


def measure_scaling() -> Record:
    """Measure `softgaz tag` on inputs of growing size, with one job and with two."""
    _train_systems(["plus"])
    return {
        str(token_count): {
            str(jobs): calls.measure_command(f"tag plus {stem}.jsonl --format jsonl --jobs {jobs}")
            for jobs in (1, 2)
        }
        for stem, token_count in run_isolated("calls:write_scaling_inputs")["tokens"].items()
    }


def measure_calls() -> Record:
    """Measure every command and Python call."""
    _train_systems(["plus", "plus-nofeat"])
    token_counts, results = run_isolated("calls:write_inputs")["tokens"], dict(_build_gazetteer())
    for line in calls.COMMANDS:
        sizes = calls.INPUT_SIZES[: None if re.search("|".join(calls.INPUT_SUFFIXES), line) else 1]
        results[f"softgaz {line}"] = {size: calls.measure_command(line, size) for size in sizes}
    for name in calls.PYTHON_CALLS:
        sizes = calls.INPUT_SIZES[: calls.MAX_CALL_SIZES.get(name)]
        results[f"{name}()"] = {s: run_isolated("calls:measure_call", name, s) for s in sizes}
    return {"tokens": token_counts, "results": results}


def measure_distillation() -> Record:
    """Measure the default command on raw news, and then again with annotated sentences."""
    token_count = run_isolated("calls:write_distillation_inputs")["tokens"]
    runs = {
        f"softgaz {line}": calls.measure_command(line, thread_count=2)
        for line in calls.DISTILLATION_COMMANDS
    }
    return {"tokens": token_count, "results": runs}


def measure_paper_system() -> Record:
    """Measure the paper's tagger and index, and the reference with and without autobatching."""
    references = [run_isolated("paper:measure_reference", autobatch=on) for on in (False, True)]
    rates = {
        f"plain_{task}_tokens_per_second": max(result[task] for result in references)
        for task in ("train", "tag")
    }
    return run_isolated("paper:measure_search") | run_isolated("paper:measure_batched") | rates


SECTIONS = {
    "systems": compare_systems,
    "articles": measure_articles,
    "release": compare_release,
    "growth": measure_scaling,
    "calls": measure_calls,
    "distillation": measure_distillation,
    "paper": measure_paper_system,
}


def _write_results(results: Record) -> Record:
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}"))
    write_text(ROOT / "experiments/runs/benchmark.json", json.dumps(rounded, indent=1) + "\n")
    return dict(rounded)


def main() -> None:
    """Run the benchmark in a temporary directory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=str.split, default=[*SECTIONS], help="only these tables")
    sections = parser.parse_args().rows
    if unknown := [name for name in sections if name not in SECTIONS]:
        parser.error(f"unknown table {unknown[0]}; expected some of {' '.join(SECTIONS)}")
    machine = {"commit": get_commit(), "processor": get_processor(), "blas": get_blas_kernels()}
    results: Record = {}
    os.environ["PYTHONPATH"] = os.pathsep.join(str(ROOT / name) for name in ("src", "experiments"))
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        os.environ["SOFTGAZ_CACHE"] = directory
        _build_gazetteer()
        for name in sections:
            results |= {name: SECTIONS[name](), f"{name}_machine": machine}
            rounded = _write_results(results)
    sys.stdout.writelines(f"{t.format_markdown()}\n" for t in build_speed_tables(rounded).values())


if __name__ == "__main__":
    with handle_cli_errors():
        main()
