"""A frozen encoder, which gives each token the mean of its subwords' states."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from softgaz.corpus import Sentences, compute_offsets
from softgaz.encoders.hub import EncoderFiles, locate_encoder
from softgaz.encoders.int8_runtime import Int8Runtime, supports_int8
from softgaz.encoders.runtime import EncoderRuntime
from softgaz.storage.schema import Record
from softgaz.text.normalize import normalize_text
from softgaz.text.phonetic import MAX_NAME_LENGTH
from softgaz.utils.errors import InputError, format_missing_extra
from softgaz.utils.progress import iter_chunks, show_progress

MAX_WINDOW_SUBWORDS, MAX_WORD_SUBWORDS, BATCH_SUBWORDS = 512, 24, 2048
SENTENCES_PER_CHUNK = 300  # between updates of the cache and of the progress bar
INT8, TORCH = "int8", "torch"  # the runtimes

type Vectors = NDArray[np.float16]


class SubwordWindow(NamedTuple):
    """Consecutive words that the encoder reads together."""

    start: int  # the first word's index among all tokens
    words: Sequence[Sequence[int]]  # each word's subword ids


def _has_torch() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


def _select_runtime(directory: Path) -> str:
    if not supports_int8(directory):
        return TORCH
    if not _has_torch():
        return INT8
    from ctranslate2 import get_cuda_device_count  # far quicker to import than PyTorch

    if not get_cuda_device_count():
        return INT8
    from softgaz.encoders.torch_runtime import find_gpu

    return TORCH if find_gpu() else INT8


def _load_runtime(
    runtime: str, files: EncoderFiles, layer_count: int | None, *, detect_prefix_space: bool
) -> EncoderRuntime:
    if runtime == INT8:
        return Int8Runtime(files, layer_count)
    from softgaz.encoders.torch_runtime import TorchRuntime

    return TorchRuntime(files.directory, layer_count, detect_prefix_space=detect_prefix_space)


class TransformerEncoder:
    """The encoder `name`: a directory, or a model on the hub with an optional `@revision`.

    Its files must have `checksum`, if that is given. The default `runtime` is `INT8` if that
    supports the architecture, unless PyTorch has a CUDA device.
    """

    def __init__(
        self,
        name: str,
        revision: str | None = None,
        checksum: str | None = None,
        layer_count: int | None = None,
        *,
        runtime: str | None = None,
        detect_prefix_space: bool = True,
    ) -> None:
        if "@" in name and not Path(name).is_dir():
            name, _, revision = name.rpartition("@")
        files = locate_encoder(name, revision, checksum)
        if not any(files.directory.glob("*.safetensors")):
            raise InputError(
                f"{name} has no weights in safetensors, and other formats can run code. The hub "
                "often has a conversion among a model's pull requests: name it as in --encoder "
                "NAME@refs/pr/2. docs/training.md also shows how to convert one that you trust."
            )
        if checksum not in (None, files.checksum):
            raise InputError(f"{name} is not the encoder that the model was trained with")
        if (runtime := runtime or _select_runtime(files.directory)) == TORCH and not _has_torch():
            raise InputError(format_missing_extra(f"running {name} in PyTorch", "encoder"))
        try:
            self.runtime = _load_runtime(
                runtime, files, layer_count, detect_prefix_space=detect_prefix_space
            )
            self([["a", "test"]])  # an encoder that cannot run is rejected before any other work
        except Exception as error:  # each of hundreds of architectures fails differently
            reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
            raise InputError(f"cannot load the encoder {name}: {reason}") from None
        self.directory = files.directory
        self.record: Record = {
            "name": str(files.directory) if Path(name).is_dir() else name,
            "revision": None if Path(name).is_dir() else files.directory.name,
            "checksum": files.checksum,
            "layers": self.runtime.layer_count,
            "spaced": detect_prefix_space,
            "runtime": runtime,
        }

    @classmethod
    def from_record(cls, record: Record, name: str | None = None) -> Self:
        """Load the encoder that a model's `record` describes, from `name` if it has moved."""
        return cls(
            name or record["name"],
            *(record["revision"], record["checksum"], record["layers"]),
            runtime=record["runtime"],
            detect_prefix_space=record["spaced"],
        )

    def close(self) -> None:
        """Free the weights and the tokenizer, about 1 GB for XLM-R. Only `record` stays usable."""
        del self.runtime

    @property
    def _window_size(self) -> int:
        """The most subwords of text in one sequence."""
        length = min(MAX_WINDOW_SUBWORDS, self.runtime.max_length)
        length -= length % self.runtime.padding_multiple
        return length - len(self.runtime.start_ids + self.runtime.end_ids)

    def split_subwords(self, words: Iterable[str]) -> dict[str, list[int]]:
        """Return the subword ids of each of `words`: the unknown id, if it has none."""
        distinct = list(dict.fromkeys(words))
        texts = [normalize_text(word[:MAX_NAME_LENGTH]) for word in distinct]
        pairs = zip(distinct, self.runtime.split_words(texts) if texts else (), strict=True)
        limit = min(MAX_WORD_SUBWORDS, self._window_size)
        return {word: ids[:limit] or [self.runtime.unknown_id] for word, ids in pairs}

    def _iter_windows(self, sentences: Sentences) -> Iterator[SubwordWindow]:
        """A sentence that is too long for one window is split between words."""
        subwords = self.split_subwords(chain.from_iterable(sentences))
        start, window_size = 0, self._window_size
        for tokens in filter(None, sentences):
            words, length = list[list[int]](), 0
            for ids in map(subwords.__getitem__, tokens):
                if length + len(ids) > window_size:
                    yield SubwordWindow(start, words)
                    start, words, length = start + len(words), [], 0
                words.append(ids)
                length += len(ids)
            yield SubwordWindow(start, words)
            start += len(words)

    def _get_padded_length(self, window: SubwordWindow) -> int:
        """It does not depend on the window's batch, so neither do the vectors."""
        length = len(self.runtime.start_ids + self.runtime.end_ids) + sum(map(len, window.words))
        return length + -length % self.runtime.padding_multiple

    def _encode_batch(self, windows: Sequence[SubwordWindow], out: Vectors) -> None:
        start_ids, end_ids = self.runtime.start_ids, self.runtime.end_ids
        sequences = [[*start_ids, *chain.from_iterable(w.words), *end_ids] for w in windows]
        all_states = self.runtime.compute_states(sequences, self._get_padded_length(windows[0]))
        for states, window in zip(all_states[:, len(start_ids) :], windows, strict=True):
            counts = np.array([len(word) for word in window.words])
            sums = np.add.reduceat(states[: counts.sum()], np.cumsum(counts) - counts)
            out[window.start : window.start + len(counts)] = sums / counts[:, None]

    def __call__(self, sentences: Sentences) -> Vectors:
        """Return a vector for each token of `sentences`."""
        out = np.empty((sum(map(len, sentences)), self.runtime.hidden_size), np.float16)
        windows = sorted(self._iter_windows(sentences), key=self._get_padded_length)
        batches = [
            batch
            for length, group in groupby(windows, self._get_padded_length)
            for batch in iter_chunks(list(group), BATCH_SUBWORDS // length)
        ]
        executor = ThreadPoolExecutor(self.runtime.thread_count)
        try:
            list(executor.map(lambda batch: self._encode_batch(batch, out), batches))
        finally:
            executor.shutdown(cancel_futures=True)
        return out

    def encode_corpus(self, sentences: Sentences, path: Path | None = None) -> Vectors:
        """Encode through the disk cache, into an array that is memory-mapped at any `path`."""
        from softgaz.encoders.vector_cache import open_vector_cache

        offsets = compute_offsets(sentences).tolist()
        shape = (offsets[-1], self.runtime.hidden_size)
        out = open_memmap(path, "w+", np.float16, shape) if path else np.empty(shape, np.float16)
        rows, missing = [out[start:end] for start, end in pairwise(offsets)], []
        with open_vector_cache(self.record) as cache:
            keys = cache.make_keys(sentences)
            for index, value in enumerate(cache.read(keys)):
                if value is None:
                    missing.append(index)
                else:
                    rows[index][:] = np.frombuffer(value, np.float16).reshape(rows[index].shape)
            missing.sort(key=lambda index: len(sentences[index]))  # for larger batches
            token_count = sum(len(sentences[index]) for index in missing)
            with show_progress(token_count, "encoding", " tokens") as advance:
                for indices in iter_chunks(missing, SENTENCES_PER_CHUNK):
                    vectors = self(chunk := [sentences[index] for index in indices])
                    parts = np.split(vectors, compute_offsets(chunk)[1:-1])
                    for index, part in zip(indices, parts, strict=True):
                        rows[index][:] = part
                    cache.write({keys[index]: rows[index].tobytes() for index in indices})
                    advance(len(vectors))
        return out
