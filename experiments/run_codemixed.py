"""The steps of the code-mixed paper's experiments: tweets, vectors, features and runs."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path

from codemixed.data import read_annotated_tweets
from softgaz.corpus import load_corpus, write_corpus
from softgaz.storage.atomic import write_atomically
from softgaz.storage.manifest import write_record
from softgaz.utils.exits import handle_cli_errors
from study.languages import DOWNLOADS, RunOptions, resolve_file
from study.methods import BASE_ENCODER, ENCODERS
from study.steps import CodeMixedExperiment, build_step_parser, parse_run_name

HINDI_TITLES = "wikidict:data/hi-en_wiki.txt"


def write_tweets(target: Path) -> None:
    """Write the training, dev and test tweets as one corpus."""
    splits = read_annotated_tweets(DOWNLOADS)
    write_corpus(target, chain.from_iterable(splits))
    write_record(target.with_suffix(".json"), "corpus", {"sizes": list(map(len, splits))})


def write_vectors(target: Path) -> None:
    """Pretrain the paper's embedding tables."""
    from codemixed.pretrain import build_vectors

    annotated = list(chain.from_iterable(read_annotated_tweets(DOWNLOADS)))
    vectors, report = build_vectors(DOWNLOADS, {}, {}, annotated)
    with write_atomically(target.parent) as directory:
        vectors.save(directory, "vectors", {"report": report})


def write_large_vectors(target: Path, corpus_path: Path, vectors_path: Path) -> None:
    """Replace the word tables by the encoder's input embeddings, reduced to the paper's width.

    Every word has a vector there, so the tables list those of the tweets, without their tags.
    """
    import numpy as np
    from safetensors import safe_open
    from sklearn.decomposition import PCA

    from codemixed.vectors import VECTOR_SIZES, EmbeddingTable, Vectors
    from softgaz.encoders.encoder import TransformerEncoder

    encoder, vectors = TransformerEncoder(*BASE_ENCODER), Vectors.load(vectors_path.parent)[0]
    with safe_open(encoder.directory / "model.safetensors", "numpy") as file:
        embeddings = file.get_tensor("roberta.embeddings.word_embeddings.weight")
    tokens = [token for tweet in load_corpus(corpus_path) for token in tweet.tokens]
    tables, tweet_items = dict(vectors.tables), vectors.extract_items(tokens)
    for name in ("english-words", "hindi-words"):
        items = list(dict.fromkeys([*tweet_items[name], *tables[name].items]))
        means = [embeddings[ids].mean(axis=0) for ids in encoder.split_subwords(items).values()]
        pca = PCA(VECTOR_SIZES["words"], random_state=1)
        tables[name] = EmbeddingTable(items, pca.fit_transform(np.array(means)))
    with write_atomically(target.parent) as directory:
        Vectors(tables, vectors.transliterator).save(directory, "vectors", {})


def write_features(target: Path, corpus_path: Path) -> None:
    """Write encoder vectors, or the features of a gazetteer of Hindi's romanized titles."""
    tokens = [tweet.tokens for tweet in load_corpus(corpus_path)]
    if target.stem in ENCODERS:
        from softgaz.encoders.encoder import TransformerEncoder

        with write_atomically(target) as temp_path:
            TransformerEncoder(*ENCODERS[target.stem]).encode_corpus(tokens, temp_path)
        return
    from softgaz.features import save_features
    from softgaz.gazetteer import Gazetteer
    from softgaz.resources.gazetteer_data import GazetteerConfig
    from softgaz.retrieval.retriever import CalibratedRetriever

    sources = GazetteerConfig(pivot=[resolve_file(HINDI_TITLES)]).load_data(DOWNLOADS).sources
    gazetteer = Gazetteer("plus", CalibratedRetriever.build(sources, "plus"))
    save_features([gazetteer.features(tokens, "features")], target, tokens)


def main() -> None:
    """Run the step that the command line names."""
    parser = build_step_parser(__doc__)
    parser.add_argument("step", choices=["tweets", "vectors", "features", "run"])
    parser.add_argument("--method", default="", help="a row, or a kind of features or vectors")
    parser.add_argument("--split", default="test1", help="devS or testS, for seed S")
    arguments = parser.parse_args()
    experiment = CodeMixedExperiment(RunOptions.from_arguments(arguments))
    if arguments.step == "run":
        from study.runner import execute_run

        return execute_run(experiment, arguments, *parse_run_name(arguments.split))
    write: Callable[..., None]
    if arguments.step == "tweets":
        step, write = experiment.plan_corpus(), write_tweets
    elif arguments.step == "features":
        step, write = experiment.plan_features(arguments.method), write_features
    else:
        step = experiment.plan_vectors(arguments.method)
        write = write_vectors if arguments.method == "vectors" else write_large_vectors
    step.start(arguments)
    with step.write_output() as target:
        write(target, *(dependency.target for dependency in step.dependencies))


if __name__ == "__main__":
    with handle_cli_errors():
        main()
