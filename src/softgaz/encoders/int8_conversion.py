"""Converting XLM-R from safetensors to CTranslate2's int8 format."""

from pathlib import Path
from typing import Any, cast

import numpy as np
from ctranslate2 import specs
from numpy.typing import NDArray
from safetensors import safe_open

from softgaz.storage.schema import Record
from softgaz.utils.indexing import Floats

QUANTIZED_CHUNK_ROWS = 10_000  # of the word embeddings, which are most of the weights
# AVX2 adds pairs of products in 16 bits, which larger weights would overflow.
MAX_EMBEDDING, MAX_WEIGHT = 127, 63


def _quantize_rows(matrix: Floats, max_value: int) -> tuple[NDArray[np.int8], Floats]:
    """Return the integers, and each row's scale."""
    scales = max_value / np.maximum(np.abs(matrix).max(axis=1), 1e-9)
    return np.rint(matrix * scales[:, None]).astype(np.int8), scales


class _Converter:
    """Fills parts of a specification from the tensors in `path`, by their names with no head."""

    def __init__(self, path: Path) -> None:
        self.file = cast(Any, safe_open(path, "numpy"))
        names = self.file.keys()
        self.names = {name.removeprefix("roberta."): name for name in names}

    def read_tensor(self, name: str) -> Floats:
        return np.asarray(self.file.get_tensor(self.names[name]), np.float32)

    def convert_embeddings(self, encoder: Any, padding_id: int) -> None:
        table = self.file.get_slice(self.names["embeddings.word_embeddings.weight"])
        row_count = table.get_shape()[0]
        quantized, scales = np.empty(table.get_shape(), np.int8), np.empty(row_count, np.float32)
        for start in range(0, row_count, QUANTIZED_CHUNK_ROWS):
            rows = slice(start, min(start + QUANTIZED_CHUNK_ROWS, row_count))
            values = np.asarray(table[rows], np.float32)
            quantized[rows], scales[rows] = _quantize_rows(values, MAX_EMBEDDING)
        encoder.embeddings[0].weight, encoder.embeddings[0].weight_scale = quantized, scales
        encoder.scale_embeddings = False
        # Positions are numbered from after the padding id, and there is one token type.
        positions = self.read_tensor("embeddings.position_embeddings.weight")[padding_id + 1 :]
        token_type = self.read_tensor("embeddings.token_type_embeddings.weight")[0]
        encoder.position_encodings.encodings = positions + token_type
        self.convert_norm(encoder.layernorm_embedding, "embeddings.LayerNorm")

    def convert_norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self.read_tensor(f"{name}.weight"), self.read_tensor(f"{name}.bias")

    def convert_linear(self, spec: Any, *names: str) -> None:
        matrix = np.concatenate([self.read_tensor(f"{name}.weight") for name in names])
        spec.weight, spec.weight_scale = _quantize_rows(matrix, MAX_WEIGHT)
        spec.bias = np.concatenate([self.read_tensor(f"{name}.bias") for name in names])

    def convert_layer(self, layer: Any, name: str) -> None:
        attention, ffn = layer.self_attention, layer.ffn
        inputs = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        self.convert_linear(attention.linear[0], *inputs)
        self.convert_linear(attention.linear[1], f"{name}.attention.output.dense")
        self.convert_norm(attention.layer_norm, f"{name}.attention.output.LayerNorm")
        self.convert_linear(ffn.linear_0, f"{name}.intermediate.dense")
        self.convert_linear(ffn.linear_1, f"{name}.output.dense")
        self.convert_norm(ffn.layer_norm, f"{name}.output.LayerNorm")


def convert_to_int8(source: Path, config: Record, layer_count: int, target: Path) -> None:
    """Write the first `layer_count` layers of the encoder in `source` to the new `target`."""
    encoder = specs.TransformerEncoderSpec(
        layer_count,
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
    )
    converter = _Converter(source / "model.safetensors")
    converter.convert_embeddings(encoder, config["pad_token_id"])
    for index, layer in enumerate(encoder.layer):
        converter.convert_layer(layer, f"encoder.layer.{index}")
    model = specs.TransformerEncoderModelSpec(encoder)
    model.config.layer_norm_epsilon, model.config.unk_token = config["layer_norm_eps"], "0"
    model.register_vocabulary(list(map(str, range(model.get_vocabulary_size()))))  # it gets ids
    model.validate()
    target.mkdir()
    model.save(str(target))
