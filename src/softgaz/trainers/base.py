"""The pretrained base models, which `make base` trains on many languages."""

from pathlib import Path
from typing import NamedTuple

from softgaz.checkpoint import load_model
from softgaz.crf import Model
from softgaz.storage.manifest import read_manifest
from softgaz.storage.schema import Record

BASES_DIRECTORY = Path(__file__).with_name("bases")


class BaseCheckpoint(NamedTuple):
    """A base model, and its `sources` and `licence`."""

    model: Model
    metadata: Record


def read_base_encoder_record() -> Record:
    """Return the name, the revision and the checksum of the encoder base's encoder."""
    return dict(read_manifest(BASES_DIRECTORY / "encoder", "model")["encoder"])


def load_base(encoder_record: Record | None = None) -> BaseCheckpoint:
    """Load the base for the encoder of `encoder_record` if there is one, or else the plain one."""
    directory = BASES_DIRECTORY / "plain"
    if encoder_record:
        expected = read_base_encoder_record()
        if any(encoder_record[key] == expected[key] for key in ("checksum", "revision")):
            directory = BASES_DIRECTORY / "encoder"
    manifest = read_manifest(directory, "model")
    return BaseCheckpoint(load_model(directory, manifest), manifest["about"])
