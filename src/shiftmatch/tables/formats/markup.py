"""What calamine does not report: formulas without results, and merged cells in .ods files."""

import re
import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

NO_RESULT = -1.0123456789e307  # given to such a formula, which would read as a gap or as 0
_LARGEST_UNPACKED = 1 << 31
_XLSX_FORMULA = re.compile(
    rb"<(\w+:|)c\b(?P<attributes>[^<>]*)>\s*<\1f\b[^<>]*(?:/>|>[^<]*</\1f>)\s*"
    rb"(?P<tag><\1v\b[^<>]*>)?(?P<result>[^<]*)(?:</\1v>\s*)?</\1c>"
)
_ODS_FORMULA = re.compile(rb"<table:table-cell(?![^>]*value-type=)(?= [^>]*table:formula=)")
_XLS_FORMULA = re.compile(rb"(?s)(\x06\0.{8})\x03\0{5}\xff\xff(?=\0{6})")  # as xlwt leaves it
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def with_formulas_marked(path: Path, origin: str) -> BytesIO:
    if not (content := path.read_bytes()).startswith(b"PK"):
        mark = struct.pack("<d", NO_RESULT)
        return BytesIO(_XLS_FORMULA.sub(lambda found: found[1] + mark, content))
    with ZipFile(path) as book, ZipFile(copy := BytesIO(), "w") as marked:
        if sum(member.file_size for member in book.filelist) > _LARGEST_UNPACKED:
            raise ValueError(f"{origin} unpacks to over 2 GB. Save it as CSV or Parquet.")
        settings = book.read("xl/workbook.xml") if "xl/workbook.xml" in book.namelist() else b""
        is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', settings) is not None
        value = b'<table:table-cell office:value-type="float" office:value="%a"' % NO_RESULT
        for name in book.namelist():
            marked.writestr(name, _ODS_FORMULA.sub(value, _marked_xlsx(book.read(name), is_stale)))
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


def merged_in_ods(path: Path, sheet: str) -> Iterator[Any]:
    with ZipFile(path) as book:
        content = book.read("content.xml") if "content.xml" in book.namelist() else b""
    if not re.search(rb'rows-spanned="(?!1")', content):
        return
    tables = ElementTree.fromstring(content).iter(_TABLE + "table")
    table, top = next(table for table in tables if table.get(_TABLE + "name") == sheet), 0
    for row in table.iter(_TABLE + "table-row"):
        left = 0
        for cell in row:
            if span := cell.get(_TABLE + "number-rows-spanned"):
                yield (top, left), (top + int(span) - 1, left)
            left += int(cell.get(_TABLE + "number-columns-repeated", 1))
        top += int(row.get(_TABLE + "number-rows-repeated", 1))
