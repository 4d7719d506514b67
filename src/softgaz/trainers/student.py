"""The settings of a network that trains on a teacher's labels."""

from dataclasses import replace

from softgaz.plus.settings import PlusSettings
from softgaz.trainers.stages import StageData

STUDENT_TOKEN_PASS_BUDGET = 600_000  # pseudo-labeled tokens times epochs
MIN_STUDENT_EPOCHS, MAX_STUDENT_EPOCHS = 3, 8
ANNOTATED_SHARE, MAX_ANNOTATED_REPEATS = 0.3, 5  # the first is per pseudo-labeled sentence


def configure_student(settings: PlusSettings, data: StageData) -> PlusSettings:
    """Each epoch has all the pseudo-labeled sentences, and the annotated ones several times."""
    token_count = sum(len(example.tokens) for example in data.pseudo_labeled)
    epochs = STUDENT_TOKEN_PASS_BUDGET // max(token_count, 1)
    repeats = round(ANNOTATED_SHARE * len(data.pseudo_labeled) / max(len(data.training), 1))
    return replace(
        settings,
        epochs=settings.epochs or min(max(epochs, MIN_STUDENT_EPOCHS), MAX_STUDENT_EPOCHS),
        batch_size=32,
        learning_rate=0.012,
        lowercase_rate=0.2,
        pseudo_label_ratio=0,
        annotated_repeats=min(max(repeats, 1), MAX_ANNOTATED_REPEATS),
    )
