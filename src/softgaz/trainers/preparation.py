"""From a training run's text to its stages, with or without a teacher."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, cast

from softgaz.batches import Example
from softgaz.corpus import Sentence, canonicalize_type, count_entity_types
from softgaz.crf import Model
from softgaz.encoders.encoder import TransformerEncoder
from softgaz.gazetteer import build_link_annotator
from softgaz.inference.overrides import NameList
from softgaz.linking.lexicon import Lexicon
from softgaz.plus.settings import PlusSettings
from softgaz.resources.cldr import list_calendar_pairs
from softgaz.text.hashing import hash_key
from softgaz.trainers.base import load_base
from softgaz.trainers.config import TrainConfig
from softgaz.trainers.corrected_labels import correct_labels
from softgaz.trainers.datasets import TrainingCorpora
from softgaz.trainers.distillation import run_teacher
from softgaz.trainers.featurize import ExampleBuilder, encode_corpora, featurize_corpora
from softgaz.trainers.plan import SELF_TRAINING_SENTENCES, needs_self_training, plan_stages
from softgaz.trainers.pseudo_labels import sample_evenly_spaced
from softgaz.trainers.rehearsal import generate_rehearsal_text
from softgaz.trainers.stages import FeaturizedCorpora, Stage
from softgaz.trainers.teacher import (
    MAX_AUXILIARY_SUBWORDS,
    MAX_ENCODED_SUBWORDS,
    sample_for_encoding,
)
from softgaz.utils.log import logger

MAX_FEATURIZED_RAW_SENTENCES = 8000


class TrainingPlan(NamedTuple):
    """The stages that remain to be trained, and the model from which they start."""

    stages: list[Stage]
    initial: Model | None
    titles: Collection[str] = ()


@dataclass(frozen=True)
class TrainingInputs:
    """What the stages are planned from. `encoder` is that of the model to be trained."""

    config: TrainConfig
    corpora: TrainingCorpora
    builder: ExampleBuilder
    encoder: TransformerEncoder | None
    vectors_path: Path
    names: NameList | None

    def _correct_labels(
        self, examples: Sequence[Example], titles: Collection[str] = ()
    ) -> Sequence[Example]:
        if not self.names:
            return examples
        lexicon = Lexicon(set(map(hash_key, titles)))
        return correct_labels(
            examples, self.names, build_link_annotator(self.builder.gazetteer, lexicon)
        )

    def _featurize(
        self, raw_indices: Sequence[int], pseudo_labeled: Sequence[Sentence] = ()
    ) -> FeaturizedCorpora:
        config, training, gazetteer = self.config, self.corpora.training, self.builder.gazetteer
        annotated_types = set(map(canonicalize_type, count_entity_types(training)))
        rehearsal = []
        if config.initial or not annotated_types.issuperset(map(canonicalize_type, config.types)):
            rehearsal = generate_rehearsal_text(
                training, gazetteer.aliases if gazetteer else None, config.seed
            )
        language = config.gazetteer_config.language
        return replace(
            featurize_corpora(self.corpora, raw_indices, pseudo_labeled, rehearsal, self.builder),
            requested_types=config.types,
            date_words=[p.title for p in list_calendar_pairs(language.locale)] if language else (),
            keep_initial_types=bool(config.initial),
        )

    def plan_training(
        self, initial: Model | None, pseudo_labeled: Sequence[Sentence]
    ) -> TrainingPlan:
        """Plan for no teacher, or for one that has already given `pseudo_labeled`."""
        raw = [] if pseudo_labeled else [Sentence(tuple(tokens)) for tokens in self.corpora.raw]
        with_raw = bool(self.encoder) and needs_self_training(len(self.corpora.training), raw)
        max_count = SELF_TRAINING_SENTENCES if with_raw else MAX_FEATURIZED_RAW_SENTENCES
        corpora = self._featurize(sample_evenly_spaced(range(len(raw)), max_count), pseudo_labeled)
        corpora = replace(corpora, pseudo_labeled=self._correct_labels(corpora.pseudo_labeled))
        if self.encoder:
            corpora = encode_corpora(corpora, self.encoder, self.vectors_path, with_raw=with_raw)
        return TrainingPlan(plan_stages(self.config.build_settings(), corpora, initial), initial)

    def plan_distillation(self, encoder: TransformerEncoder) -> TrainingPlan:
        """Train a teacher with `encoder`, and plan the student that learns its labels."""
        other_count = bool(self.corpora.open_corpus) + len(self.corpora.auxiliary)
        raw_budget = MAX_ENCODED_SUBWORDS - MAX_AUXILIARY_SUBWORDS * bool(other_count)
        plain = self._featurize(sample_for_encoding(encoder, self.corpora.raw, raw_budget))
        token_count = sum(len(example.tokens) for example in plain.raw)
        logger.info(f"a teacher with {encoder.record['name']} labels {token_count:,} raw tokens")

        def sample(examples: Sequence[Example]) -> list[Example]:
            tokens, budget = (
                [e.tokens for e in examples],
                MAX_AUXILIARY_SUBWORDS / (other_count or 1),
            )
            return [examples[index] for index in sample_for_encoding(encoder, tokens, budget)]

        auxiliary = list(map(sample, plain.auxiliary))
        encoded = replace(plain, open_corpus=sample(plain.open_corpus), auxiliary=auxiliary)
        encoded = encode_corpora(encoded, encoder, self.vectors_path, with_raw=True)
        if encoder is not self.encoder:
            encoder.close()
        settings = cast(PlusSettings, self.config.build_settings())
        output = run_teacher(settings, encoded, plain, load_base(encoder.record).model)

        corpora, labeled = encoded, self._correct_labels(output.pseudo_labeled, output.titles)
        if not self.encoder:
            corpora, labeled = plain, [replace(example, vectors=None) for example in labeled]
        base = load_base(self.encoder.record if self.encoder else None).model
        stages = plan_stages(settings, replace(corpora, raw=(), pseudo_labeled=labeled), base)
        # Either of these models has already had the earlier stages.
        if trained := output.teacher if self.encoder else output.plain:
            return TrainingPlan(stages[-1:], trained, output.titles)
        return TrainingPlan(stages, base, output.titles)
