"""One run: train a tagger, test it, and save its predictions, its log and its result."""

import argparse
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from softgaz.batches import TrainingData
from softgaz.corpus import Sentence
from softgaz.crf import predict_tags
from softgaz.registry import get_network_class, get_settings_class
from softgaz.score import score_tags
from softgaz.storage.atomic import write_text
from softgaz.storage.manifest import hash_file, write_record
from softgaz.storage.schema import Record, serialize
from softgaz.training import EpochResult, fit_network
from softgaz.utils.log import logger
from study.examples import ProgressCallback, RunData, load_examples
from study.methods import ENCODERS, Method
from study.provenance import get_blas_kernels, get_commit, get_processor
from study.splits import derive_training_seed, load_split
from study.steps import Experiment

REPORT_INTERVAL_SECONDS = 30


class RunOutput(NamedTuple):
    """What training and tagging return."""

    tags: list[list[str]]
    history: list[EpochResult]
    stored_settings: Record
    extra_fields: Record
    recased_tags: Mapping[str, list[list[str]]] = {}  # for the test text in other letter cases


def _run_crfsuite(values: Record, data: RunData) -> RunOutput:
    from study.linear_crf import train_and_tag

    return RunOutput(train_and_tag(values, data.training, data.test), [], values, {})


def _run_window_tagger(values: Record, data: RunData, report: ProgressCallback) -> RunOutput:
    from codemixed.settings import WindowSettings
    from codemixed.tagger import WindowTagger
    from codemixed.vectors import Vectors

    training, validation = (
        [Sentence(tuple(example.tokens), tuple(example.mentions)) for example in examples]
        for examples in (data.training, data.validation)
    )
    settings, vectors = WindowSettings(**values), Vectors.load(data.inputs["vectors"].parent)[0]
    tagger = WindowTagger.from_training_data(settings, vectors, training)
    history = tagger.fit(training, validation, lambda epoch: report(epoch, settings.epochs))
    tags = tagger.tag([example.tokens for example in data.test])
    return RunOutput(tags, history, serialize(settings), {})


def _run_recipe(
    method: Method, values: Record, data: RunData, report: ProgressCallback
) -> RunOutput:
    settings = get_settings_class(method.recipe)(**values)
    if method.recipe == "plus":
        from study.plus_runs import train_plus

        model, history, extra_fields = train_plus(method, settings, data, report)
    else:
        examples = TrainingData(data.training, data.validation, data.columns)
        network = get_network_class(method.recipe).from_training_data(settings, examples)
        history = fit_network(network, examples, lambda epoch: report(epoch, settings.epochs))
        model, extra_fields = network.export_model(), {}
    tags = predict_tags(model, data.test)
    return RunOutput(tags, history, serialize(model.settings), extra_fields)


def _run_command(method: Method, seed: int, data: RunData) -> RunOutput:
    from study.command_runs import tag_recased, train_by_command

    tagger, extra_fields = train_by_command(method, seed, data)
    tokens = [example.tokens for example in data.test]
    is_recased = method.sentence_count == 0 and method.trial in ("", "open-corpus")
    recased = tag_recased(tagger, tokens) if is_recased else {}
    settings = serialize(tagger.model.settings)
    return RunOutput(tagger.tag(tokens), [], settings, extra_fields, recased)


def _run_method(method: Method, values: Record, data: RunData, label: str) -> RunOutput:
    last_report_seconds = 0.0

    def report(epoch: EpochResult, max_epochs: int) -> None:
        nonlocal last_report_seconds
        if epoch.elapsed_seconds - last_report_seconds >= REPORT_INTERVAL_SECONDS:
            last_report_seconds = epoch.elapsed_seconds
            logger.info(f"{label}: {epoch.format_progress(max_epochs)}")

    if method.recipe == "command":
        return _run_command(method, values["seed"], data)
    if method.recipe == "crfsuite":
        return _run_crfsuite(values, data)
    if method.recipe == "window":
        return _run_window_tagger(values, data, report)
    return _run_recipe(method, values, data, report)


def format_predictions(sentences: Sequence[Sentence], predicted: Sequence[Sequence[str]]) -> str:
    """Return CoNLL rows of a token, its gold tag and its predicted tag."""
    return "".join(
        "".join("\t".join(row) + "\n" for row in zip(s.tokens, s.tags, tags, strict=True)) + "\n"
        for s, tags in zip(sentences, predicted, strict=True)
    )


def _format_history(history: Sequence[EpochResult]) -> str:
    rows = (
        f"{e.number}\t{e.loss:.4f}\t{e.f1 or 0:.2f}\t{e.elapsed_seconds:.1f}\n" for e in history
    )
    return "epoch\tloss\tvalidation_f1\tseconds\n" + "".join(rows)


def execute_run(
    experiment: Experiment, arguments: argparse.Namespace, split_name: str, seed: int | None
) -> None:
    """Train and test the row `arguments.method` on one split."""
    row_name, commit = arguments.method, get_commit()
    method = experiment.resolve_method(row_name)
    step = experiment.plan_run(row_name, split_name, seed)
    step.start(arguments)
    inputs = {role: s.target for role, s in experiment.plan_inputs(method, split_name).items()}
    vectors_path = inputs["vectors"] if method.vectors in ENCODERS else None
    sentences, examples, columns = load_examples(
        method, inputs["corpus"], inputs.get("features"), vectors_path
    )
    split = load_split(inputs["corpus"], split_name)
    training, validation, test = ([examples[i] for i in indices] for indices in split)
    test = [replace(example, mentions=()) for example in test]
    data = RunData(experiment.code, inputs, columns, training, validation, test)

    seed = method.seed if seed is None else seed
    values = {**method.settings, "seed": derive_training_seed(seed, split_name)}
    label, start_time = f"{experiment.code} {row_name} {step.target.stem}", time.process_time()
    output = _run_method(method, values, data, label)
    seconds = time.process_time() - start_time  # CPU time, which other jobs disturb least

    gold = [sentences[i] for i in split.test]
    score = partial(score_tags, [sentence.tags for sentence in gold])
    scores = score(output.tags)
    scores |= {f"{name}_f1": score(tags)["f1"] for name, tags in output.recased_tags.items()}
    record = {
        "lang": experiment.code,
        "method": row_name,
        "split": split_name,
        "seed": seed,
        "scores": scores,
        "settings": {"families": method.families, **output.stored_settings},
        "inputs": {path.name: hash_file(path) for path in inputs.values()},
        "commit": commit,
        "processor": get_processor(),
        "blas": get_blas_kernels(),
        "key": step.key,
        "seconds": round(seconds, 1),
        "epochs": list(map(serialize, output.history)),
        "test": split.test,
        **output.extra_fields,
    }
    with step.write_output() as target:
        write_text(target.with_suffix(".conll"), format_predictions(gold, output.tags))
        write_text(target.with_suffix(".log"), _format_history(output.history))
        write_record(target, "fold", record)
    logger.info(
        f"{label}: F1 {scores['f1']:.2f} after {len(output.history)} epochs, {seconds:.0f} s"
    )
