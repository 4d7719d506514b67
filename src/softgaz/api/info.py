"""`softgaz info`: a stored model's metadata, without loading the model."""

from pathlib import Path
from typing import cast

from softgaz.storage.manifest import read_json, read_manifest, read_record, wrap_load_errors
from softgaz.storage.schema import Record


def read_model_info(directory: Path) -> Record:
    """Return what `softgaz info --json` prints."""
    manifest = read_manifest(directory, "model")
    with wrap_load_errors(directory, "model"):
        info = {key: manifest[key] for key in ("recipe", "version", "settings")} | manifest.get(
            "about", {}
        )
        info["types"] = read_json(directory / "vocabulary.json")["types"]
        # Format 2 marks a finished run only by its dev scores.
        info.setdefault("unfinished", manifest["version"] in (2,) and "dev" not in info)
        info["encoder"] = manifest.get("encoder")
        if manifest["columns"]:
            info["gazetteer"] = read_record(directory / "gazetteer/gazetteer.json", "gazetteer")[
                "method"
            ]
    return cast(Record, info)
