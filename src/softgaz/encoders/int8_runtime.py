"""`EncoderRuntime` in CTranslate2, for XLM-R's architecture."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from softgaz.encoders.hub import EncoderFiles
from softgaz.encoders.runtime import SubwordIds, select_layer_count
from softgaz.storage.atomic import lock_output
from softgaz.storage.manifest import read_json
from softgaz.utils.cache import get_cache_directory
from softgaz.utils.indexing import Floats
from softgaz.utils.locks import GLOBAL_LOCK
from softgaz.utils.log import logger

CONVERSION_VERSION = 1
SUPPORTED_CONFIG = {"model_type": "xlm-roberta", "hidden_act": "gelu"}
MAX_THREADS = 16


def supports_int8(directory: Path) -> bool:
    """Return whether the encoder in `directory` can be converted."""
    with suppress(Exception):  # PyTorch's loader then reports the fault
        from safetensors import safe_open

        with safe_open(directory / "model.safetensors", "numpy") as file:
            has_numpy_type = file.get_slice(file.keys()[-1]).get_dtype() in ("F32", "F16")
        config = read_json(directory / "config.json")
        has_tokenizer = (directory / "tokenizer.json").is_file()
        return has_numpy_type and has_tokenizer and SUPPORTED_CONFIG.items() <= config.items()
    return False


def _count_threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(os.process_cpu_count() or 1, int(limit) if limit.isdigit() else MAX_THREADS) or 1


class Int8Runtime:
    """The encoder `files`, which are converted into the cache when they are first run."""

    padding_multiple = 1

    def __init__(self, files: EncoderFiles, layer_count: int | None) -> None:
        from tokenizers import Tokenizer

        self.files, self.config = files, read_json(files.directory / "config.json")
        self.layer_count = select_layer_count(self.config["num_hidden_layers"], layer_count)
        self.hidden_size: int = self.config["hidden_size"]
        self.max_length: int = self.config["max_position_embeddings"] - 2
        self.thread_count = _count_threads()
        self.tokenizer = Tokenizer.from_file(str(files.directory / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # a user's "<s>" is text
        self.start_ids, self.end_ids = [self.config["bos_token_id"]], [self.config["eos_token_id"]]
        self.unknown_id: int = self.tokenizer.token_to_id("<unk>") or 0
        self._encoders: dict[int, Any] = {}  # by process id, since threads do not survive a fork

    @cached_property
    def _converted_directory(self) -> Path:
        name = f"{self.files.checksum[:16]}-{self.layer_count}-{CONVERSION_VERSION}"
        if (directory := get_cache_directory() / "encoders" / name).is_dir():
            return directory
        with lock_output(directory, wait=True) as lock:
            if not directory.is_dir():
                from softgaz.encoders.int8_conversion import convert_to_int8

                logger.info(f"converting the encoder to int8, once, into {directory}")
                with lock.replace_output() as temp_path:
                    convert_to_int8(self.files.directory, self.config, self.layer_count, temp_path)
        return directory

    def _get_encoder(self) -> Any:
        with GLOBAL_LOCK:
            if os.getpid() not in self._encoders:
                from ctranslate2 import Encoder

                self._encoders[os.getpid()] = Encoder(
                    str(self._converted_directory), inter_threads=self.thread_count, intra_threads=1
                )
            return self._encoders[os.getpid()]

    def split_words(self, words: Sequence[str]) -> list[list[int]]:
        """Return the subword ids of each of `words`, as in running text."""
        return [self.tokenizer.encode(word, add_special_tokens=False).ids for word in words]

    def compute_states(self, sequences: SubwordIds, length: int) -> Floats:
        """Return the last layer's (sequences, `length`, hidden size) states."""
        return np.array(self._get_encoder().forward_batch(sequences).last_hidden_state)
