"""The cells of an Excel workbook, as tab-separated text."""

import csv
import io
from collections.abc import Iterator

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from softgaz.formats.converters.registry import Source, open_office_file
from softgaz.utils.log import logger


def _format_cell(value: object) -> str:
    """Excel stores every number as a float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def convert_workbook(source: Source) -> Iterator[str]:
    """Yield the rows of the first visible sheet, and of the others that have the same header."""
    workbook = CalamineWorkbook.from_filelike(open_office_file(source))
    header = None
    for sheet in workbook.sheets_metadata:
        if (sheet.typ, sheet.visible) != (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
            continue
        if not (cells := workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)).height:
            continue
        rows = (list(map(_format_cell, row)) for row in cells.iter_rows())
        first = next(filter(any, rows), [])
        if header not in (None, first):
            logger.warning(
                f"{source.path}: skipping the sheet {sheet.name}, which has other columns"
            )
            continue
        writer = csv.writer(stream := io.StringIO(), "excel-tab", lineterminator="\n")
        writer.writerows([] if header else [header := first])
        writer.writerows(rows)
        yield stream.getvalue().removesuffix("\n")
