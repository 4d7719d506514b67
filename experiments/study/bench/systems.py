"""Our taggers beside the alternatives that a user might pick, on one MasakhaNER language."""

import csv
import shutil
import tempfile
import time
import timeit
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from statistics import mean
from typing import Any, cast

import numpy as np

import softgaz
from softgaz.batches import Example, build_examples, iter_inference_batches
from softgaz.corpus import Sentence, Sentences
from softgaz.features import FeatureMatrix
from softgaz.formats.corpora.reader import read_corpus
from softgaz.formats.files import read_lines
from softgaz.inference.forward import compute_emissions
from softgaz.inference.plus_model import PlusModel
from softgaz.score import score_tags
from softgaz.storage.schema import Record
from softgaz.text.segmentation import split_tokens
from softgaz.utils.progress import iter_chunks
from study.languages import resolve_file, resolve_language
from study.methods import BASE_ENCODER, CRFSUITE_SETTINGS, ENCODERS

MAIN_LANGUAGE, ARTICLE_LANGUAGES = "hau", ("hau", "swa", "amh")
PEAK_MATRIX_SIZE = 1024
SPACY_EPOCHS = 10
TIMED_STEPS, TRANSFORMER_BATCH_SIZE, TRANSFORMER_EPOCHS = 2, 32, 10
TRANSFORMER_TAGGED_SENTENCES = 150  # enough to measure its rate
TRAIN_OPTIONS: dict[str, Record] = {
    "plus": {"lang": MAIN_LANGUAGE},
    "plus-nofeat": {},
    **{name: {"lang": MAIN_LANGUAGE, "encoder": "@".join(ENCODERS[name])} for name in ENCODERS},
}

type TagFunction = Callable[[Sentences], Sequence[Sequence[str]]]


def list_official_files() -> list[Path]:
    """Return the training, dev and test files."""
    return [resolve_file(name) for name in resolve_language(MAIN_LANGUAGE).official]


def read_articles(code: str) -> list[str]:
    """Return MasakhaNEWS's articles, on which no benchmarked model has trained."""
    csv.field_size_limit(1 << 24)
    files = (read_lines(resolve_file(name)) for name in resolve_language(code).raw)
    return [row["text"] for lines in files for row in csv.DictReader(lines, delimiter="\t")]


def count_text_tokens(texts: Iterable[str]) -> int:
    """Return the number of tokens that softgaz splits `texts` into."""
    return sum(len(split_tokens(text)) for text in texts)


def _build_featureless_examples(sentences: Sequence[Sentence]) -> list[Example]:
    return build_examples(sentences, FeatureMatrix.empty([s.tokens for s in sentences]))


def _train_spacy(directory: Path) -> None:
    """Run spaCy's training command, with its default configuration for a CPU."""
    import spacy
    from spacy.cli.init_config import init_config
    from spacy.cli.train import train
    from spacy.tokens import Doc, DocBin

    vocab = spacy.blank("xx").vocab
    with tempfile.TemporaryDirectory() as temp_directory:
        overrides: dict[str, object] = {"training.max_epochs": SPACY_EPOCHS}
        for name, path in zip(("train", "dev"), list_official_files(), strict=False):
            docs = [Doc(vocab, list(s.tokens), ents=s.tags) for s in read_corpus(path)]
            DocBin(docs=docs).to_disk(docs_path := f"{temp_directory}/{name}.spacy")
            overrides[f"paths.{name}"] = docs_path
        config = init_config(lang="xx", pipeline=["ner"], optimize="efficiency")
        config.to_disk(config_path := f"{temp_directory}/config.cfg")
        train(config_path, f"{temp_directory}/out", overrides=overrides)
        shutil.move(f"{temp_directory}/out/model-best", directory)


def measure_training(system: str, directory: Path) -> Record:
    """Train `system` into `directory`, and return the CPU time and the model's size."""
    start_time, (training_path, dev_path, _) = time.process_time(), list_official_files()
    if system in TRAIN_OPTIONS:
        options = TRAIN_OPTIONS[system]
        softgaz.train(training_path, directory, dev=dev_path, open_corpus=False, **options)
    elif system == "spacy":
        _train_spacy(directory)
    else:
        from study.linear_crf import train_crfsuite

        directory.mkdir()
        examples = _build_featureless_examples(read_corpus(training_path))
        train_crfsuite(CRFSUITE_SETTINGS, examples, directory / "model")
    byte_count = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
    return {"train_seconds": time.process_time() - start_time, "model_mb": byte_count / 1e6}


def _load_transformer() -> tuple[Any, Callable[[Sentences], Any]]:
    """Return XLM-R with an untrained head, and a function that builds its inputs."""
    import transformers

    name, revision = BASE_ENCODER
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        name, revision=revision, num_labels=9
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
    options = {"is_split_into_words": True, "padding": True, "truncation": True}
    return model, lambda batch: tokenizer(list(map(list, batch)), return_tensors="pt", **options)


def measure_fine_tuning() -> Record:
    """Extrapolate the time of ten epochs from a few steps, after one untimed step."""
    import torch

    model, encode = _load_transformer()
    sentences = [sentence.tokens for sentence in read_corpus(list_official_files()[0])]
    optimizer = torch.optim.AdamW(model.train().parameters(), 5e-5)
    shuffled = [sentences[i] for i in np.random.default_rng(0).permutation(len(sentences))]
    step_seconds = []
    for batch in islice(iter_chunks(shuffled, TRANSFORMER_BATCH_SIZE), TIMED_STEPS + 1):
        start_time, inputs = time.process_time(), encode(batch)
        model(**inputs, labels=torch.zeros_like(inputs["input_ids"])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        step_seconds.append(time.process_time() - start_time)
    step_count = TRANSFORMER_EPOCHS * len(sentences) / TRANSFORMER_BATCH_SIZE
    byte_count = sum(parameter.nbytes for parameter in model.parameters())
    return {"train_seconds": mean(step_seconds[1:]) * step_count, "model_mb": byte_count / 1e6}


def _load_transformer_tagger(dtype_name: str) -> TagFunction:
    """It sorts the sentences by length to minimize padding, and returns no tags."""
    import torch

    model, encode = _load_transformer()
    model = model.eval().to(getattr(torch, dtype_name))

    def tag(sentences: Sentences) -> list[list[str]]:
        with torch.inference_mode():
            for batch in iter_chunks(sorted(sentences, key=len), TRANSFORMER_BATCH_SIZE // 2):
                model(**encode(batch)).logits.argmax(-1)
        return []

    return tag


def _load_system(system: str, directory: Path) -> TagFunction:
    if system in TRAIN_OPTIONS:
        return softgaz.load(directory).tag
    if system.startswith("xlmr"):
        return _load_transformer_tagger("bfloat16" if system == "xlmr-bfloat16" else "float32")
    if system == "crfsuite":
        from study.linear_crf import load_crfsuite

        tag = load_crfsuite(directory / "model")
        return lambda batch: tag(_build_featureless_examples([Sentence(tuple(s)) for s in batch]))
    import spacy

    nlp = spacy.load(directory)
    return lambda sentences: [
        [f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type_ else "O" for token in doc]
        for doc in nlp.pipe(spacy.tokens.Doc(nlp.vocab, list(tokens)) for tokens in sentences)
    ]


def measure_tagging(system: str, directory: Path) -> Record:
    """Time one pass over the test file's tokens, with a freshly loaded model."""
    test, tag = read_corpus(list_official_files()[2]), _load_system(system, directory)
    if system.startswith("xlmr"):
        test = test[:: len(test) // TRANSFORMER_TAGGED_SENTENCES]
    start_time = time.perf_counter()
    predicted = tag([sentence.tokens for sentence in test])
    rate = sum(len(sentence.tokens) for sentence in test) / (time.perf_counter() - start_time)
    f1 = score_tags([sentence.tags for sentence in test], predicted)["f1"] if predicted else None
    return {"tokens_per_second": rate, "f1": f1}


def measure_pipe(system: str, directory: Path, code: str) -> Record:
    """Time one pass of `pipe` over raw articles, just after loading, in softgaz's tokens."""
    texts = read_articles(code)
    pipe = resolve_name("spacy:load" if system == "spacy" else "softgaz:load")(directory).pipe
    start_time = time.perf_counter()
    deque(pipe(texts), maxlen=0)
    seconds = time.perf_counter() - start_time
    return {"tokens_per_second": count_text_tokens(texts) / seconds}


def measure_network(directory: Path) -> Record:
    """Compare the forward pass on the test file, given its inputs, with one large product."""
    tagger = softgaz.load(directory)
    model = cast(PlusModel, tagger.model)
    examples = tagger.build_examples([s.tokens for s in read_corpus(list_official_files()[2])])
    inputs = [
        (batch, batch.text.map_words(model.embedding_cache), model.featurizer.compute_dense(batch))
        for _, batch in iter_inference_batches(examples)
    ]

    def run_network() -> None:
        for arguments in inputs:
            compute_emissions(model.ops, model.layout, *arguments, None)

    square = np.ones((PEAK_MATRIX_SIZE, PEAK_MATRIX_SIZE), np.float32)
    seconds, peak_seconds = (
        min(timeit.repeat(call, number=1)) for call in (run_network, lambda: square @ square)
    )
    sizes = (a.size for name, a in model.parameters.items() if name.endswith((".matrix", ".state")))
    flops = 2 * sum(sizes) * sum(len(example.tokens) for example in examples)
    return {
        "gflops": flops / seconds / 1e9,
        "peak_gflops": 2 * PEAK_MATRIX_SIZE**3 / peak_seconds / 1e9,
    }
