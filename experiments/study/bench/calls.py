"""Every command and Python call: on one sentence, on a small file, and on a large one."""

import html
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import docx

import softgaz
from softgaz.corpus import Sentence
from softgaz.formats.corpora.reader import read_corpus
from softgaz.resources.corpora import list_masakhaner_corpora, load_public_corpora
from softgaz.resources.languages import LanguageResources, count_editions
from softgaz.resources.open_kb import load_open_kb
from softgaz.storage.atomic import write_text
from softgaz.storage.schema import Record
from softgaz.utils.cache import get_cache_directory
from softgaz.utils.errors import InputError
from softgaz.utils.log import suppress_logs
from softgaz.utils.progress import iter_chunks
from study.bench.systems import MAIN_LANGUAGE, count_text_tokens, list_official_files, read_articles
from study.languages import DOWNLOADS, resolve_file, resolve_language

INPUT_SIZES = ("sentence", "small", "large")
# These names stand for one size's files. A command without them is run once.
INPUT_SUFFIXES = {
    "CORPUS": ".conll",
    "TEXT": ".jsonl",
    "TAGGED": ".tagged",
    "HTML": ".html",
    "WORD": ".docx",
}
COMMANDS = (
    "tag plus TEXT --jobs 1", "tag plus-nofeat TEXT --jobs 1", "tag plus CORPUS --jobs 1",
    "tag plus TEXT --format jsonl --jobs 1", "tag plus TEXT --format jsonl",
    "tag plus TEXT --format html", "tag plus TEXT --format csv", "entities plus TEXT",
    "entities plus TEXT --out table.html", "tag plus HTML --jobs 1", "tag plus WORD --jobs 1",
    "suggest plus TEXT", "evaluate plus CORPUS", "score TAGGED", "stats CORPUS",
    "features CORPUS --gazetteer plus/gazetteer --out features.npy",
    f"train 100.conll --lang {MAIN_LANGUAGE} --no-teacher --out trained --overwrite",
    f"train --raw small.jsonl --lang {MAIN_LANGUAGE} --no-teacher --out trained --overwrite",
    f"train --raw large.jsonl --lang {MAIN_LANGUAGE} --no-teacher --out trained --overwrite",
    f"check 1000.conll --lang {MAIN_LANGUAGE}", "explain plus Kano", "info plus", "languages",
)  # fmt: skip
DISTILLED_LANGUAGE, DISTILLED_SENTENCES = "amh", 100
DISTILLATION_COMMANDS = (
    f"train --lang {DISTILLED_LANGUAGE} --raw news.jsonl --out first",
    f"train annotated.conll --lang {DISTILLED_LANGUAGE} --raw news.jsonl --out second",
)
PYTHON_CALLS = (
    "load",
    "tag",
    "pipe",
    "entities",
    "features",
    "evaluate",
    "entity_table",
    "suggest",
)
MAX_CALL_SIZES = {"load": 1, "entities": 2}  # how many of INPUT_SIZES apply
SCALING_TOKEN_COUNTS = (500_000, 5_000_000)
SMALL_TEXT_DIVISOR = 25
SENTENCES_PER_DOCUMENT = 20
# A child's peak memory is at least its parent's, so a small process starts each command.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _write_conll(path: Path, sentences: Sequence[Sentence], tag_column_count: int = 1) -> None:
    blocks = (
        "".join(
            w + f" {t}" * tag_column_count + "\n" for w, t in zip(s.tokens, s.tags, strict=True)
        )
        for s in sentences
    )
    write_text(path, "\n".join(blocks))


def _write_documents(path: Path, texts: Sequence[str]) -> int:
    """Write `texts` as JSON Lines, and return their number of tokens."""
    write_text(path, "".join(json.dumps({"text": t}, ensure_ascii=False) + "\n" for t in texts))
    return count_text_tokens(texts)


def _write_marked_up(stem: str, texts: Sequence[str]) -> None:
    """Write `texts` as the paragraphs of a web page and of a Word document."""
    write_text(Path(f"{stem}.html"), "".join(f"<p>{html.escape(text)}</p>\n" for text in texts))
    document = docx.Document()
    for text in texts:
        document.add_paragraph(" ".join(text.split()))
    document.save(f"{stem}.docx")


def write_inputs() -> Record:
    """Write each size's text and corpus in the working directory, and return their token counts."""
    training, _, test = map(read_corpus, list_official_files())
    news, first = read_articles(MAIN_LANGUAGE), next(s for s in test if s.mentions)
    corpora = [first], test, load_public_corpora()["ha"].read_sentences(DOWNLOADS)
    documents = [" ".join(first.tokens)], news[: len(news) // SMALL_TEXT_DIVISOR], news
    token_counts = {}
    for size, sentences, texts in zip(INPUT_SIZES, corpora, documents, strict=True):
        _write_conll(Path(f"{size}.conll"), sentences)
        _write_conll(Path(f"{size}.tagged"), sentences, 2)
        _write_marked_up(size, texts)
        corpus_token_count = sum(len(sentence.tokens) for sentence in sentences)
        token_counts[size] = [_write_documents(Path(f"{size}.jsonl"), texts), corpus_token_count]
    for count in (100, 1000):
        _write_conll(Path(f"{count}.conll"), training[:count])
    return {"tokens": token_counts}


def write_distillation_inputs() -> Record:
    """Write the raw news and the annotated sentences, and return the former's token count."""
    training = read_corpus(resolve_file(resolve_language(DISTILLED_LANGUAGE).official[0]))
    _write_conll(Path("annotated.conll"), training[:DISTILLED_SENTENCES])
    return {"tokens": _write_documents(Path("news.jsonl"), read_articles(DISTILLED_LANGUAGE))}


def write_scaling_inputs() -> Record:
    """Write every tenth text, and all: the news of three languages, and MasakhaNER's sentences.

    They are repeated only as far as the larger size needs.
    """
    texts = [text for code in ("hau", "swa", "amh") for text in read_articles(code)]
    sentences = [
        s for corpus in list_masakhaner_corpora() for s in corpus.read_sentences(DOWNLOADS)
    ]
    documents = iter_chunks(sentences, SENTENCES_PER_DOCUMENT)
    texts += [" ".join(" ".join(s.tokens) for s in document) for document in documents]
    largest = max(SCALING_TOKEN_COUNTS)
    texts = (texts * 2)[: len(texts) * largest // count_text_tokens(texts)]
    token_counts = {
        size: _write_documents(Path(f"{size}.jsonl"), texts[:: largest // size])
        for size in SCALING_TOKEN_COUNTS
    }
    return {"tokens": token_counts}


def download_data() -> Record:
    """Fill the cache, so that no download is timed."""
    resources = LanguageResources.from_name(MAIN_LANGUAGE)
    for fetch in (resources.fetch_pairs, load_open_kb, count_editions):
        fetch(get_cache_directory())
    return {}


def convert_to_mb(max_rss: int) -> int:
    """Return `max_rss`, which is in the unit of `getrusage`, in megabytes."""
    return max_rss * (1 if sys.platform == "darwin" else 1024) // 10**6


def measure_command(
    line: str, size: str = "", thread_count: int = 1, source: Path | None = None
) -> Record:
    """Return the wall time and the peak memory of `softgaz` with the arguments in `line`.

    `source` is a directory with another version of the package, and holds its cache.
    """
    paths = {name: size + suffix for name, suffix in INPUT_SUFFIXES.items()}
    command = [sys.executable, "-m", "softgaz", *(paths.get(word, word) for word in line.split())]
    environment = os.environ | {"OMP_NUM_THREADS": str(thread_count)}
    environment |= {"PYTHONPATH": str(source), "SOFTGAZ_CACHE": str(source)} if source else {}
    launcher = [sys.executable, "-S", "-c", LAUNCHER_SCRIPT, *command]
    result = subprocess.run(launcher, capture_output=True, env=environment, check=False)
    if result.returncode:
        raise InputError(f"`softgaz {line}` failed")
    seconds, max_rss = map(float, result.stdout.split())
    return {"seconds": seconds, "peak_mb": convert_to_mb(int(max_rss))}


def measure_call(name: str, size: str) -> Record:
    """Return the wall time of a Python call. All but `load` start with the model loaded."""
    corpus_path, text_path = Path(f"{size}.conll"), Path(f"{size}.jsonl")
    texts = [json.loads(line)["text"] for line in text_path.read_bytes().splitlines()]
    tokens = [sentence.tokens for sentence in read_corpus(corpus_path)]
    start_time = time.perf_counter()
    tagger = softgaz.load("plus")
    calls: dict[str, Callable[[], object]] = {
        "tag": lambda: tagger.tag(tokens),
        "pipe": lambda: list(tagger.pipe(texts)),
        "entities": lambda: [tagger.entities(" ".join(sentence)) for sentence in tokens],
        "features": lambda: tagger.features(tokens),
        "evaluate": lambda: softgaz.evaluate(tagger, corpus_path),
        "entity_table": lambda: softgaz.entity_table(tagger, text_path),
        "suggest": lambda: softgaz.suggest(tagger, text_path),
    }
    if name in calls:
        start_time = time.perf_counter()
        with suppress_logs():
            calls[name]()
    return {"seconds": time.perf_counter() - start_time}
