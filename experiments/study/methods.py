"""The rows of the tables: the features and the settings of each (section 5.2)."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from codemixed.settings import WindowSettings
from softgaz.registry import RETRIEVERS, get_settings_class
from softgaz.storage.schema import Record
from softgaz.utils.errors import InputError
from study.languages import Language, RunOptions

SOFT_METHODS = ("wikimen", "pbel-supervised", "pbel-zero")
TABLE2_METHODS = ("nofeat", "binary-gaz", *SOFT_METHODS, "oracle-el", "oracle-gaz")
EXTRA_METHODS = ("pbel-calibrated", "plus", "plus-nofeat", "crfsuite")
# An encoder is its name and its revision.
BASE_ENCODER = ("FacebookAI/xlm-roberta-base", "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089")
ENCODERS = {
    "encoder": BASE_ENCODER,
    "encoder-large": ("FacebookAI/xlm-roberta-large", "c23d21b0620b635a76227c604d44e43a9f0ee389"),
}
ENCODER_METHODS = (*ENCODERS, "encoder-nofeat", "student")
PAPER_FAMILY_SETS = ("top-1", "top-3", "top-30", "all")
ABLATIONS: dict[str, Record] = {
    "autoencoder-off": {"autoencoder": "off"},
    "autoencoder-summed": {"autoencoder": "sum"},
    "autoencoder-117": {"autoencoder": "released"},
    "lstm-only": {"features_to_crf": False},
    "crf-only": {"features_to_lstm": False},
    "released-schedule": {
        "epochs": 200,
        "max_stale_epochs": 30,
        "learning_rate_decay": 0.0,
        "rewind_after": 5,
    },
}
# The released code's sizes, batches, schedule and autoencoder divisor.
RELEASED_SETTINGS: Record = {
    "word_size": 128,
    "hidden_size": 128,
    "batch_size": 16,
    "bucket_by_length": False,
    **ABLATIONS["released-schedule"],
    **ABLATIONS["autoencoder-117"],
}

_REMOVED_COMPONENTS: dict[str, Record] = {
    "no-base": {},
    "no-name-parts": {"families": "retriever"},
    "no-retriever": {"families": "name-parts"},
    "no-linear-head": {"heads": ["bilstm"]},
    "no-bilstm-head": {"heads": ["linear"]},
    "no-word-dropout": {"word_dropout": 0.0},
    "no-swapping": {"mention_swap_rate": 0.0},
    "no-lower-case": {"lowercase_rate": 0.0},
    "no-miss-cost": {"false_negative_cost": 0.0},
}
# The base was trained with every component, so each ablation trains from scratch.
PLUS_ABLATIONS = {
    name: values | {"use_base": False} for name, values in _REMOVED_COMPONENTS.items()
}
SENTENCE_COUNTS = (0, 25, 100, 300, 1000)  # annotated
TRIALS = (
    "with-masakhaner",  # the other languages' corpora are auxiliary data
    "half",  # half of the sentences' tokens, sampled at random
    "suggested",  # as many tokens, selected as `softgaz suggest` does
    "planted",  # injected label errors, for `softgaz check` to find
)
COMMAND_TRIALS = (
    "encoder",  # the model keeps the teacher's encoder
    "open-corpus",  # the language's own, which the other rows omit
    "short-raw",  # only the training file's first sentences are raw text
)
_SENTENCE_COUNT_VARIANTS: dict[str, Record] = {
    str(count): {"sentence_count": count} for count in SENTENCE_COUNTS
}
VARIANTS = {
    "command": _SENTENCE_COUNT_VARIANTS | {name: {"trial": name} for name in COMMAND_TRIALS},
    "paper": {name: {"families": name} for name in PAPER_FAMILY_SETS}
    | ABLATIONS
    | {"unknown-word": {"train_unknown_word": True}, "released": RELEASED_SETTINGS},
    "plus": PLUS_ABLATIONS | _SENTENCE_COUNT_VARIANTS | {name: {"trial": name} for name in TRIALS},
}
CRFSUITE_SETTINGS = {"c1": 0.1, "c2": 0.1, "epochs": 100}
CODEMIXED_METHODS: dict[str, Record] = {
    "paper": {},
    "english-only": {"languages": ["english"]},
    "hindi-only": {"languages": ["hindi"]},
    "random-vectors": {"pretrained": False},
    "large-vectors": {},
}


@dataclass(frozen=True)
class Method:
    """The configuration of one row."""

    recipe: str  # paper, plus, command (`softgaz train`), crfsuite, or window (code-mixed)
    features: str  # the precomputed matrix, or "" for none
    families: str  # the set of its columns to use
    settings: Record  # by the field names of the recipe's settings
    vectors: str = ""  # the precomputed vectors of a pretrained encoder
    sentence_count: int | None = None  # sampled from the training part; None is all
    use_base: bool = False
    is_new_language: bool = False  # raw text, no dev file, and only PER, LOC and ORG
    trial: str = ""  # one of TRIALS or COMMAND_TRIALS

    @property
    def seed(self) -> int:
        """The seed of a run that names none."""
        return int(self.settings.get("seed", 1))


def get_best_soft_method(language: Language) -> str:
    """Return the soft method that Tables 3 and 4 use for `language`."""
    return language.chosen.get("method", language.default.get("method", "pbel-supervised"))


def get_family_set(language: Language, method_name: str) -> str:
    """Return the feature families that a soft method uses for `language`."""
    return language.chosen.get(method_name, language.default.get("families", "top-1"))


def _build_extra_method(name: str) -> Method | None:
    system = name.removeprefix("new-").removesuffix("-nofeat")
    if name in ("new-default", "student"):
        return Method("command", "", "plus", {"epochs": 0}, is_new_language=name != "student")
    if system not in ("plus", "crfsuite", *ENCODERS):
        return None
    recipe = "crfsuite" if system == "crfsuite" else "plus"
    return Method(
        recipe,
        "" if name.endswith("-nofeat") else "plus",
        "plus",
        CRFSUITE_SETTINGS if recipe == "crfsuite" else asdict(get_settings_class("plus")()),
        vectors=system if system in ENCODERS else "",
        use_base=recipe == "plus",
        is_new_language=name.startswith("new-"),
    )


def _build_paper_method(language: Language, name: str) -> Method:
    other_names = ("nil-augment", "pbel-zero-lists", "candidates", *RETRIEVERS)
    known = dict.fromkeys((*TABLE2_METHODS, *other_names, *EXTRA_METHODS, *ENCODER_METHODS))
    if name not in known:
        raise InputError(f"unknown method {name!r}. Known methods: {', '.join(known)}")
    if name == "candidates" and not language.candidates:
        raise InputError("the row `candidates` needs CANDIDATES=FILE")
    derived = {"nil-augment": get_best_soft_method(language), "pbel-zero-lists": "pbel-zero"}
    families = "all" if name in ("nofeat", "binary-gaz", "oracle-gaz") else "top-1"
    if (soft_method := derived.get(name, name)) in SOFT_METHODS:
        families = get_family_set(language, soft_method)
    settings = asdict(get_settings_class("paper")())
    if name in ("oracle-gaz", "nil-augment"):  # given nearly every name, they converge early
        settings["max_stale_epochs"] //= 2
    return Method("paper", "" if name == "nofeat" else name, families, settings)


def _apply_variants(method: Method, variants: Sequence[str], options: RunOptions) -> Method:
    overrides: Record = {}
    for variant in variants:
        if variant not in (known := VARIANTS.get(method.recipe, {})):
            raise InputError(
                f"{method.recipe} has no variant {variant!r}. It has: {', '.join(known)}"
            )
        overrides |= known[variant]
    overrides |= {"epochs": int(options.epochs)} if options.epochs else {}
    method_fields = {name: overrides.pop(name) for name in vars(method) if name in overrides}
    return replace(method, settings=method.settings | overrides, **method_fields)


def resolve_method(language: Language, options: RunOptions, row_name: str) -> Method:
    """Parse `row_name`: a method, then any variants after `@` signs."""
    name, *variants = row_name.split("@")
    method = _build_extra_method(name) or _build_paper_method(language, name)
    return _apply_variants(method, variants, options)


def resolve_codemixed_method(options: RunOptions, row_name: str) -> Method:
    """Parse the name of a row of the code-mixed paper's tables."""
    name, *variants = row_name.split("@")
    if not (method := _build_extra_method(name)):
        if name not in CODEMIXED_METHODS:
            known = ", ".join([*CODEMIXED_METHODS, *EXTRA_METHODS[1:]])
            raise InputError(f"unknown method {name!r}. Known methods: {known}")
        settings = asdict(WindowSettings(**CODEMIXED_METHODS[name]))
        vectors = "large-vectors" if name == "large-vectors" else "vectors"
        method = Method("window", "", "all", settings, vectors)
    return _apply_variants(method, variants, options)
