"""The text of a Word document's body, with a line for each paragraph."""

from collections.abc import Iterator

import docx
from docx.oxml.ns import qn

from softgaz.formats.converters.registry import Source, open_office_file

# A text box is stored twice, and moved text stays at its old place until the change is accepted.
OMITTED_ELEMENTS = (
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
    *map(qn, ("w:moveFrom", "w:del")),
)


def convert_word(source: Source) -> Iterator[str]:
    """Yield the paragraphs, with those of tables and text boxes, and with tracked insertions."""
    body = docx.Document(open_office_file(source)).element.body
    for element in list(body.iter(*OMITTED_ELEMENTS)):
        element.getparent().remove(element)
    for paragraph in body.iter(paragraph_tag := qn("w:p")):
        runs = paragraph.iter(qn("w:r"))
        yield "".join(
            run.text for run in runs if next(run.iterancestors(paragraph_tag)) is paragraph
        )
