"""A spaCy component, which spaCy discovers under the name `softgaz`."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc
from spacy.util import filter_spans

from softgaz.storage.archive import pack_directory, unpack_directory
from softgaz.storage.atomic import write_atomically

if TYPE_CHECKING:
    from softgaz.tagger import Tagger


class SpacyComponent:
    """Sets `doc.ents` with the softgaz model in the directory `model`."""

    def __init__(self, model: Path, encoder: str | None) -> None:
        self.model, self.encoder = model.absolute(), encoder

    @cached_property
    def tagger(self) -> Tagger:
        """Loaded lazily: `spacy.load` names the saved copy after it creates the component."""
        from softgaz.model_io import load_tagger  # spaCy imports this module for every pipeline

        return load_tagger(self.model, self.encoder)

    @property
    def labels(self) -> tuple[str, ...]:
        """The entity types, or none until `spacy.load` has named the saved copy."""
        return tuple(self.tagger.types) if self.model.is_dir() else ()

    def pipe(self, docs: Iterable[Doc], batch_size: int | None = None) -> Iterator[Doc]:
        """Add entities, widened to spaCy's tokens. Those of earlier components are kept."""
        pairs = ((doc.text, doc) for doc in docs)
        for entities, doc in self.tagger.pipe(pairs, as_tuples=True, batch_size=batch_size):
            covered = {token.i for span in doc.ents for token in span}
            spans = (
                doc.char_span(
                    e.start, e.end, e.type, e.link.id if e.link else "", alignment_mode="expand"
                )
                for e in entities
            )
            doc.ents = filter_spans(
                [*doc.ents, *(s for s in spans if s and covered.isdisjoint(range(s.start, s.end)))]
            )
            yield doc

    def __call__(self, doc: Doc) -> Doc:
        """Add entities to `doc`."""
        return next(self.pipe([doc]))

    def score(self, examples: Iterable[Any], **_: object) -> dict[str, Any]:
        """Return spaCy's entity scores for `examples`."""
        return dict(get_ner_prf(examples))

    def to_disk(self, path: Path, exclude: Iterable[str] = ()) -> None:
        """Copy the model to `path`."""
        if Path(path).resolve() != self.model.resolve():
            with write_atomically(Path(path)) as temp_path:
                shutil.copytree(self.model, temp_path)

    def from_disk(self, path: Path, exclude: Iterable[str] = ()) -> Self:
        """Use the copy of the model at `path`."""
        if Path(path).is_dir():  # a pipeline of release 0.2 holds no copy
            self.model = Path(path).absolute()
            vars(self).pop("tagger", None)
        return self

    def to_bytes(self, exclude: Iterable[str] = ()) -> bytes:
        """Return the model's files."""
        return pack_directory(self.model)

    def from_bytes(self, content: bytes, exclude: Iterable[str] = ()) -> Self:
        """Use the model in `content`, from a directory that lasts as long as this component."""
        self._temp_directory = tempfile.TemporaryDirectory(prefix="softgaz-")
        unpack_directory(content, path := Path(self._temp_directory.name))
        return self.from_disk(path)


def _create_component(
    nlp: Language, name: str, model: str | Path, encoder: str | None
) -> SpacyComponent:
    return SpacyComponent(Path(model), encoder)


create_component = Language.factory(
    "softgaz",
    default_config={"encoder": None},
    assigns=["doc.ents"],
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
    func=_create_component,
)
