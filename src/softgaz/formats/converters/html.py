"""The visible text of an HTML page, with a line for each block."""

from selectolax.lexbor import LexborHTMLParser

from softgaz.formats.converters.registry import Source

OMITTED_ELEMENTS = "script, style, noscript, template, svg, nav, select, button, rt, rp, [hidden]"
BLOCK_ELEMENTS = (
    "address, article, aside, blockquote, br, caption, dd, details, div, dt, figcaption, footer, "
    "form, h1, h2, h3, h4, h5, h6, header, hr, li, main, ol, p, pre, section, summary, table, td, "
    "th, ul"
)
BLOCK_SEPARATOR = "\u2029"


def convert_html(source: Source) -> list[str]:
    """Return the paragraphs of the body, without scripts and navigation."""
    if not (body := LexborHTMLParser(source.decode()).body):
        return []
    for node in reversed(body.css(OMITTED_ELEMENTS)):  # a descendant goes before its ancestor
        node.decompose()
    for node in body.css(BLOCK_ELEMENTS):
        node.insert_before(BLOCK_SEPARATOR)
        node.insert_after(BLOCK_SEPARATOR)
    blocks = (" ".join(block.split()) for block in body.text().split(BLOCK_SEPARATOR))
    return list(filter(None, blocks))
