"""A stage of training, and the one loop that runs a list of them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, cast

from softgaz.batches import Example, TrainingData
from softgaz.corpus import Sentences
from softgaz.crf import Model, label_examples
from softgaz.plus.featurizer import CorpusStats
from softgaz.registry import get_network_class
from softgaz.settings import RecipeSettings
from softgaz.training import EpochResult, Network, fit_network


class AuxiliaryCorpus(NamedTuple):
    """Another language's annotated examples, and the statistics of a text that contains them."""

    examples: Sequence[Example]
    stats: CorpusStats
    language: object  # equal for the parts of one corpus


@dataclass(frozen=True)
class StageData(TrainingData):
    """The data of one stage. Only `plus` uses the fields that `TrainingData` lacks."""

    pseudo_labeled: Sequence[Example] = ()  # raw sentences, with a model's mentions
    auxiliary: Sequence[AuxiliaryCorpus] = ()
    stats: CorpusStats | None = None  # the default counts `training` and `pseudo_labeled`
    target_words: Collection[str] = ()  # of the target language, to rank auxiliary features
    types: Sequence[str] = ()  # to predict; the default is those of the examples
    non_entity_words: Sequence[str] = ()  # that the initial model would mistake for names

    def list_examples(self) -> list[Example]:
        """Return all the examples that have mentions to train on."""
        auxiliary = (example for corpus in self.auxiliary for example in corpus.examples)
        return [*self.training, *self.pseudo_labeled, *auxiliary]


@dataclass(frozen=True)
class FeaturizedCorpora(TrainingData):
    """All the examples from which stages are planned."""

    raw: Sequence[Example] = ()  # without the annotated sentences
    extra_text: Sentences = ()  # the rest of a large raw text, without features
    pseudo_labeled: Sequence[Example] = ()  # instead of `raw`, if there is a teacher
    auxiliary: Sequence[Sequence[Example]] = ()
    open_corpus: Sequence[Example] = ()  # auxiliary too, but in the target language
    rehearsal: Sequence[Example] = ()  # synthetic, for the initial model to label
    requested_types: Sequence[str] = ()
    date_words: Sequence[str] = ()  # the language's months and days
    keep_initial_types: bool = False  # true for a user's model, and false for a base

    def list_target_examples(self) -> list[Example]:
        """Return the examples whose text is in the target language."""
        return [*self.training, *self.raw, *self.pseudo_labeled, *self.open_corpus]


class Stage(NamedTuple):
    """Training one network, initialized from the previous stage's model."""

    settings: RecipeSettings
    data: StageData
    unlabeled: Sequence[Example] = ()  # for self-training: the previous model labels these


def run_stages(
    stages: Sequence[Stage],
    model: Model | None = None,
    on_epoch: Callable[[Network, EpochResult], None] = lambda *_: None,
) -> tuple[Model, list[EpochResult]]:
    """Train `stages` in order, starting from `model`. Return the last one's model and history."""
    history: list[EpochResult] = []
    for settings, data, unlabeled in stages:
        if model and unlabeled:
            data = replace(data, pseudo_labeled=label_examples(model, unlabeled))
        network = get_network_class(settings.recipe).from_training_data(settings, data, model)
        history = fit_network(network, data, partial(on_epoch, network))
        model = network.export_model()
    return cast(Model, model), history
