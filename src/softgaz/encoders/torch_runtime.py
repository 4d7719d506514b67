"""`EncoderRuntime` in PyTorch, for any architecture. Its libraries are the extra `encoder`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from softgaz.encoders.runtime import SubwordIds, select_layer_count
from softgaz.utils.indexing import Floats
from softgaz.utils.locks import GLOBAL_LOCK

if hasattr(os, "register_at_fork"):
    # PyTorch's threads do not survive a fork, and a child that waits for them hangs.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def find_gpu() -> str | None:
    """Return the name of PyTorch's GPU device, if there is one."""
    gpus = {"cuda": torch.cuda, "mps": torch.backends.mps}
    return next((name for name, gpu in gpus.items() if gpu.is_available()), None)


def _load_pretrained(directory: Path, layer_count: int | None) -> tuple[Any, Any, Any]:
    """Return the configuration, the tokenizer and the first `layer_count` layers of the encoder."""
    options = {"trust_remote_code": False, "local_files_only": True}
    config = transformers.AutoConfig.from_pretrained(directory, **options)
    config.num_hidden_layers = select_layer_count(config.num_hidden_layers, layer_count)
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[: config.num_hidden_layers]
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # the later layers are omitted on purpose
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            directory, add_prefix_space=True, **options
        )
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise ValueError("it has no tokenizer files. Save the tokenizer beside the weights")
        is_mapped = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        has_encoder_class = is_mapped and hasattr(config, "num_decoder_layers")  # as T5 does
        loader = (
            transformers.AutoModelForTextEncoding if has_encoder_class else transformers.AutoModel
        )
        options |= {"use_safetensors": True, "output_loading_info": True}
        model, report = loader.from_pretrained(
            directory, config=config, dtype=torch.float32, **options
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
    if missing := [
        key for key in report["missing_keys"] if not key.startswith(("pooler", "decoder"))
    ]:
        raise ValueError(f"it has no weights for {min(missing)}")
    if getattr(config, "languages", None) and not config.default_language:
        raise ValueError("it has an adapter for each language. Set default_language in config.json")
    has_decoder = config.is_encoder_decoder and not has_encoder_class
    return config, tokenizer, model.get_encoder() if has_decoder else model


class TorchRuntime:
    """With `detect_prefix_space`, each word gets a leading space if the tokenizer needs that."""

    padding_multiple, thread_count = 4, 1

    def __init__(
        self, directory: Path, layer_count: int | None, *, detect_prefix_space: bool
    ) -> None:
        config, self.tokenizer, model = _load_pretrained(directory, layer_count)
        self.layer_count: int = config.num_hidden_layers
        self.hidden_size: int = config.hidden_size
        self.unknown_id: int = self.tokenizer.unk_token_id or 0
        self.device = find_gpu() or "cpu"
        self.model, capabilities = model.eval().to(self.device), torch.cpu.get_capabilities()
        has_bfloat16 = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
        self.uses_bfloat16 = self.device == "cpu" and bool(has_bfloat16)  # twice as fast
        for layer in self.model.modules():
            if self.uses_bfloat16 and isinstance(layer, torch.nn.Linear):
                layer.to(torch.bfloat16)
        sample = self.tokenizer("a", return_special_tokens_mask=True)
        content = np.flatnonzero(np.logical_not(sample["special_tokens_mask"]))
        self.start_ids: list[int] = sample["input_ids"][: content[0]]
        self.end_ids: list[int] = sample["input_ids"][content[-1] + 1 :]
        positions = getattr(config, "max_position_embeddings", sys.maxsize) - 2
        self.max_length: int = min(self.tokenizer.model_max_length, positions)
        self.word_prefix = " " if detect_prefix_space and self._needs_prefix_space() else ""

    def _split_exact_words(self, words: Sequence[str]) -> list[list[int]]:
        options = {"is_split_into_words": True, "add_special_tokens": False}
        with GLOBAL_LOCK:
            return list(self.tokenizer([[word] for word in words], **options)["input_ids"])

    def _needs_prefix_space(self) -> bool:
        """Return whether a word gets its running-text subwords only after a space."""
        running = self.tokenizer("in the city", add_special_tokens=False)["input_ids"]
        bare, spaced = (
            sum(self._split_exact_words([prefix + "the", prefix + "city"]), [])
            for prefix in ("", " ")
        )
        return bool(running[-len(bare) :] != bare and running[-len(spaced) :] == spaced)

    def split_words(self, words: Sequence[str]) -> list[list[int]]:
        """Return the subword ids of each of `words`, as in running text."""
        return self._split_exact_words([self.word_prefix + word for word in words])

    def compute_states(self, sequences: SubwordIds, length: int) -> Floats:
        """Return the last layer's (sequences, `length`, hidden size) states."""
        ids = np.full((len(sequences), length), self.tokenizer.pad_token_id or 0)
        mask = np.zeros_like(ids)
        for row, subwords in enumerate(sequences):
            ids[row, : len(subwords)], mask[row, : len(subwords)] = subwords, 1
        with (
            GLOBAL_LOCK,
            torch.inference_mode(),
            torch.autocast("cpu", torch.bfloat16, self.uses_bfloat16),
        ):
            id_tensor, mask_tensor = (torch.from_numpy(a).to(self.device) for a in (ids, mask))
            output = self.model(input_ids=id_tensor, attention_mask=mask_tensor).last_hidden_state
        return np.asarray(output.float().cpu().numpy())
