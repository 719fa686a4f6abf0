"""Formulas without results in .xlsx files, which calamine reads as gaps or as 0."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

NO_RESULT = -1.0123456789e307  # given to such a formula
_XLSX_FORMULA = re.compile(
    rb"<(\w+:|)c\b(?P<attributes>[^<>]*)>\s*<\1f\b[^<>]*(?:/>|>[^<]*</\1f>)\s*"
    rb"(?P<tag><\1v\b[^<>]*>)?(?P<result>[^<]*)(?:</\1v>\s*)?</\1c>"
)


def with_formulas_marked(path: Path) -> BytesIO:
    file = BytesIO(path.read_bytes())
    if not is_zipfile(path) or "xl/workbook.xml" not in (book := ZipFile(file)).namelist():
        return BytesIO(file.getvalue())
    is_stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', book.read("xl/workbook.xml")))
    with ZipFile(copy := BytesIO(), "w") as marked:
        for name in book.namelist():
            marked.writestr(name, _marked_xlsx(book.read(name), is_stale))
    copy.seek(0)
    return copy


def _marked_xlsx(sheet: bytes, is_stale: bool) -> bytes:
    """XlsxWriter stores 0 unless it is given a result, and asks for the book to be recalculated."""
    if not re.search(rb"f(?<=[<:]f)[ />]", sheet):  # much quicker to find than a formula's cell
        return sheet
    formulas = _XLSX_FORMULA.finditer(sheet)
    computed = {_place(cell)[1] for cell in formulas if cell["result"].strip() not in (b"", b"0")}

    def marked(cell: re.Match[bytes]) -> bytes:
        has_result = cell["result"].strip() or (cell["tag"] and b't="str"' in cell["attributes"])
        if has_result and (_place(cell)[1] in computed or not is_stale):
            return cell[0]
        return b"<c%s><v>%a</v></c>" % (_place(cell)[0], NO_RESULT)

    return _XLSX_FORMULA.sub(marked, sheet)


def _place(cell: re.Match[bytes]) -> Any:
    return re.search(rb'\sr="([A-Z]+)\d+"|$', cell["attributes"])
