"""The transcription in an ELAN file, with a line for each annotation."""

from collections.abc import Iterator
from xml.etree import ElementTree

from softgaz.formats.converters.registry import Source
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger


def convert_elan(source: Source) -> Iterator[str]:
    """Yield the tiers of `text_columns`, or else the independent ones, in order of time.

    Dependent tiers usually hold translations and glosses.
    """
    root = ElementTree.fromstring(source.data)
    tiers = {tier.attrib["TIER_ID"]: tier for tier in root.iter("TIER")}
    names = source.text_columns or [name for name, t in tiers.items() if not t.get("PARENT_REF")]
    if missing := [name for name in names if name not in tiers]:
        raise InputError(
            f"{source.path} has no tier {missing[0]}. Its tiers are {', '.join(tiers)}."
        )
    if not source.text_columns and (skipped := [name for name in tiers if name not in names]):
        logger.info(
            f"{source.path}: skipping the dependent tiers {', '.join(skipped)}. To choose tiers, "
            "name each with --text-column"
        )
    slots = {slot.get("TIME_SLOT_ID"): index for index, slot in enumerate(root.iter("TIME_SLOT"))}
    annotations = (element for name in names for element in tiers[name].iterfind("ANNOTATION/*"))
    for annotation in sorted(annotations, key=lambda a: slots.get(a.get("TIME_SLOT_REF1"), 0)):
        yield " ".join(annotation.findtext("ANNOTATION_VALUE", "").split())
