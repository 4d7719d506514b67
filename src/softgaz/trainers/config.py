"""The configuration of a training run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from softgaz.formats.options import ReaderOptions
from softgaz.gazetteer import Gazetteer
from softgaz.registry import FAMILY_SETS, RECIPES, get_settings_class
from softgaz.resources.corpora import PublicCorpus, find_open_corpus
from softgaz.resources.gazetteer_data import GazetteerConfig
from softgaz.settings import RecipeSettings
from softgaz.tagger import Tagger
from softgaz.utils.errors import InputError, reject_unused_options


@dataclass(frozen=True)
class TrainConfig:
    """The options of `softgaz train`, parsed."""

    files: Sequence[Path]
    dev_files: Sequence[Path]
    raw_files: Sequence[Path]
    auxiliary: Sequence[Path | PublicCorpus]
    initial: str | PathLike[str] | Tagger | None  # the model to fine-tune
    teacher: str | PathLike[str] | Tagger | None
    encoder: str | PathLike[str] | None
    gazetteer: str | PathLike[str] | Gazetteer | None  # one that is already built
    names: str | PathLike[str] | Mapping[str, str] | None
    gazetteer_config: GazetteerConfig
    reader_options: ReaderOptions
    recipe: str
    families: str | None
    types: Sequence[str]
    epochs: int | None
    seed: int
    use_base: bool
    use_teacher: bool  # false also omits the open corpus
    use_open_corpus: bool

    def __post_init__(self) -> None:
        """Reject invalid values and combinations."""
        for name, choices in (("recipe", RECIPES), ("families", FAMILY_SETS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} is {value!r}; expected one of {', '.join(choices)}")
        if self.epochs is not None and self.epochs < 1:
            raise InputError(f"epochs is {self.epochs}; expected 1 or more")
        if self.teacher and not self.raw_files:
            raise InputError("--teacher needs --raw, which is the text that the teacher tags")
        options = {
            "encoder": self.encoder,
            "raw": self.raw_files,
            "with": self.auxiliary,
            "from": self.initial,
        }
        for name, value in options.items():
            if value and not self.build_settings().supports_transfer:
                raise InputError(f"--{name} is for the plus recipe")
        has_names = self.gazetteer or self.gazetteer_config.lang or self.gazetteer_config.files
        is_zero_shot = self.starts_from_base and (has_names or self.raw_files)
        if not (self.files or is_zero_shot or self.auxiliary or self.initial or self.teacher):
            advice = (
                ", or a language to tag without any, as in --lang zul"
                if self.starts_from_base
                else ""
            )
            raise InputError(f"give annotated sentences{advice}")
        reject_unused_options(
            {
                "give --from or --no-base, not both": self.initial and not self.use_base,
                "--families needs a gazetteer": self.families and not (has_names or self.initial),
                "--no-wikipedia has no effect on --gazetteer": self.gazetteer
                and not self.gazetteer_config.with_wikipedia,
            }
        )

    @property
    def starts_from_base(self) -> bool:
        """Whether the initial model is a pretrained base."""
        return self.use_base and not self.initial and self.build_settings().supports_transfer

    @property
    def allows_default_teacher(self) -> bool:
        """Whether the encoder base may teach. It knows nothing of a model to fine-tune."""
        return self.use_teacher and self.starts_from_base and not self.teacher

    def find_open_corpus(self) -> PublicCorpus | None:
        """Return the language's own corpus that is used without being named."""
        language = self.gazetteer_config.language
        if not (language and self.use_open_corpus and self.allows_default_teacher):
            return None
        corpus = find_open_corpus(language.code)
        return None if corpus in self.auxiliary else corpus

    def build_settings(self) -> RecipeSettings:
        """Return the recipe's default settings, with `seed` and any `epochs`."""
        settings: RecipeSettings = get_settings_class(self.recipe)(seed=self.seed)
        return replace(settings, epochs=self.epochs) if self.epochs else settings

    def list_inputs(self) -> list[Path]:
        """Return the paths that the output must not replace."""
        others = (self.gazetteer, self.teacher, self.encoder, self.names, *self.auxiliary)
        paths = [Path(other) for other in others if isinstance(other, str | PathLike)]
        return [*self.files, *self.dev_files, *self.gazetteer_config.files, *self.raw_files, *paths]
