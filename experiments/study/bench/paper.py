"""The paper's tagger against DyNet's peak rate and a reference; its index against exact search."""

import time
from collections.abc import Callable, Sequence
from timeit import repeat as time_repeatedly
from typing import cast

import numpy as np

from softgaz.backend import ParameterStore, dy
from softgaz.batches import Example, TrainingData, build_examples, make_training_batches
from softgaz.candidates import MAX_CANDIDATES, Spans
from softgaz.corpus import load_corpus
from softgaz.crf import predict_tags
from softgaz.features import FeatureMatrix
from softgaz.gazetteer import Gazetteer
from softgaz.model import PaperNetwork
from softgaz.pbel import Pbel
from softgaz.settings import PaperSettings
from softgaz.storage.schema import Record
from softgaz.text.normalize import make_word_key
from softgaz.training import fit_network
from softgaz.utils.memory import freeze_heap
from softgaz.utils.progress import iter_chunks
from softgaz.vocabulary import Vocabulary, truncate_word
from study.bench.reference import ReferenceNetwork
from study.steps import LanguageExperiment

REFERENCE_SENTENCES = 200
EXACT_SEARCH_SPANS, INDEX_SEARCH_SPANS, EXACT_BATCH_SPANS = 1000, 5000, 250
MIN_COMPARED_COSINE, COSINE_TOLERANCE = 0.75, 0.01
PEAK_MATRIX_SIZE = 1024
EXPERIMENT = LanguageExperiment.from_code("sin")


def _measure_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the shortest time, since other programs can only add to it."""
    return min(time_repeatedly(function, "gc.enable()", number=1, repeat=repeat_count))


def _load_examples() -> list[Example]:
    sentences = load_corpus(EXPERIMENT.plan_corpus().target)
    path = EXPERIMENT.plan_features("pbel-supervised").target
    matrix = FeatureMatrix.load(path, [sentence.tokens for sentence in sentences])
    return build_examples(sentences, matrix.select_families(["top1"]))


def _count_tokens(examples: Sequence[Example]) -> int:
    return sum(len(example.tokens) for example in examples)


def _measure_peak_flops() -> float:
    store = ParameterStore(1)  # owns the matrix, so it must outlive the products
    matrix = store.add_matrix("square", PEAK_MATRIX_SIZE, PEAK_MATRIX_SIZE)

    def multiply() -> None:
        dy.renew_cg()
        (matrix * matrix).forward()

    return 2 * PEAK_MATRIX_SIZE**3 / _measure_seconds(multiply, 20)


def count_training_flops(network: PaperNetwork, examples: Sequence[Example]) -> float:
    """Count one epoch's matrix products, over real tokens. Backward counts as twice forward.

    The CNN counts once for each distinct word of a batch, and a sentence's first step has no state.
    """
    sizes = {
        name: int(np.prod(parameter.shape()))
        for name, parameter in network.store.by_name.items()
        if name.endswith(("matrix", "state"))
    }
    cnn_size = sizes.pop("cnn.matrix")
    state_size = sum(size for name, size in sizes.items() if name.endswith("state"))
    batches = make_training_batches(examples, network.settings.batch_size, np.random.default_rng(0))
    words = (word for batch in batches for word in set(map(make_word_key, batch.text.words)))
    char_count = sum(len(truncate_word(word)) for word in words)
    token_products = sum(sizes.values()) * _count_tokens(examples) - state_size * len(examples)
    return 6.0 * (token_products + cnn_size * char_count)


def _build_network(examples: Sequence[Example], epoch_count: int) -> PaperNetwork:
    columns = ["top1"] * examples[0].features.shape[1]
    return PaperNetwork(
        PaperSettings(epochs=epoch_count), Vocabulary.from_examples(examples), columns
    )


def measure_batched() -> Record:
    """Time each epoch as `fit_network` runs it, with one validation sentence."""
    network = _build_network(examples := _load_examples(), 3)
    history = fit_network(network, TrainingData(examples, examples[:1], ()))
    seconds = float(np.diff([0.0, *(epoch.elapsed_seconds for epoch in history)]).min())
    peak_flops, token_count = _measure_peak_flops(), _count_tokens(examples)
    tagging_seconds = _measure_seconds(lambda: predict_tags(network, examples))
    return {
        "limit_gflops": peak_flops / 1e9,
        "train_share_of_limit": count_training_flops(network, examples) / seconds / peak_flops,
        "train_tokens_per_second": token_count / seconds,
        "tag_tokens_per_second": token_count / tagging_seconds,
    }


def measure_reference() -> Record:
    """Time the reference. A batch shares a graph and an update, as DyNet's autobatching needs."""
    network = _build_network(examples := _load_examples(), 1)
    reference, settings = ReferenceNetwork(network), network.settings
    optimizer = dy.MomentumSGDTrainer(network.store.collection, settings.learning_rate)
    examples, rng = examples[:REFERENCE_SENTENCES], np.random.default_rng(0)
    batches = list(iter_chunks(sorted(examples, key=lambda e: len(e.tokens)), settings.batch_size))

    def train_epoch() -> None:
        for batch in batches:
            loss = reference.compute_loss(batch, rng)
            loss.value()
            loss.backward()
            optimizer.update()

    with freeze_heap():
        training_seconds = _measure_seconds(train_epoch)
        tagging_seconds = _measure_seconds(lambda: list(map(reference.predict_tags, batches)))
    token_count = _count_tokens(examples)
    return {"train": token_count / training_seconds, "tag": token_count / tagging_seconds}


def measure_search() -> Record:
    """Time the index. Exact search uses the same vectors, so only the probed cells differ."""
    gazetteer = Gazetteer.load(EXPERIMENT.plan_retriever("pbel-supervised").target.parent)
    retriever = cast(Pbel, gazetteer.retriever)
    texts = Spans.from_sentences([example.tokens for example in _load_examples()]).texts
    spans = [texts[i] for i in np.random.default_rng(0).permutation(len(texts))]
    name_vectors = retriever.index.codes * retriever.index.scales[:, None]
    start_time, best_scores = time.perf_counter(), []
    for batch in iter_chunks(spans[:EXACT_SEARCH_SPANS], EXACT_BATCH_SPANS):
        for scores in retriever.encoder(retriever.normalize_names(batch)) @ name_vectors.T:
            top = np.argpartition(scores, -MAX_CANDIDATES)[-MAX_CANDIDATES:]
            best_scores.append(scores[top].max())
    exact_seconds, expected = time.perf_counter() - start_time, np.array(best_scores)
    actual = retriever.search(spans[:EXACT_SEARCH_SPANS]).scores[:, 0]
    agrees = (actual >= expected - COSINE_TOLERANCE)[expected > MIN_COMPARED_COSINE]
    index_seconds = _measure_seconds(lambda: retriever.search(spans[:INDEX_SEARCH_SPANS]), 2)
    return {
        "kb_names": len(name_vectors),
        "search_spans_per_second": INDEX_SEARCH_SPANS / index_seconds,
        "exact_spans_per_second": EXACT_SEARCH_SPANS / exact_seconds,
        "search_agreement": float(agrees.mean()),
        "search_agreement_spans": len(agrees),
    }
