"""`softgaz score`: scoring a file of gold and predicted tags."""

from collections.abc import Sequence
from pathlib import Path

from softgaz.corpus import count_entity_types
from softgaz.formats.corpora.predictions import read_predictions
from softgaz.formats.options import ReaderOptions
from softgaz.score import score_mentions, warn_unpredicted_types
from softgaz.storage.schema import Record
from softgaz.utils.errors import InputError


def score_file(path: Path, types: Sequence[str], options: ReaderOptions) -> Record:
    """Return the scores of the file at `path`, over `types` or else over all."""
    gold, predicted = (
        [s.filter_types(types) for s in side] for side in read_predictions(path, options)
    )
    scores = score_mentions((s.mentions for s in gold), (s.mentions for s in predicted))
    if not scores["types"]:
        raise InputError(f"{path} has no entities: every gold and predicted tag is O")
    warn_unpredicted_types(gold, types or count_entity_types(predicted))
    return scores
