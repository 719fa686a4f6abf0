"""The cells of an .ods sheet that are merged downwards, which calamine does not report."""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_SPANS_ROWS = re.compile(rb"""number-rows-spanned=["'](?!1["'])""")

Place = tuple[int, int]  # a row and a column, from 0


def merged_in_ods(path: Path, title: str) -> list[tuple[Place, Place]]:
    """Return the first and the last cell of each range's first column."""
    with ZipFile(path) as book:
        content = book.read("content.xml")
    if not _SPANS_ROWS.search(content):
        return []
    bottoms: dict[Place, int] = {}
    latest: dict[int, Place] = {}  # each column's last range
    for (row, column), height in _values(content, title):
        if above := latest.pop(column, None):  # pandas writes ranges that run over later values
            bottoms[above] = min(bottoms[above], row - 1)
        if height > 1:
            latest[column], bottoms[row, column] = (row, column), row + height - 1
    return [(first, (bottom, first[1])) for first, bottom in bottoms.items()]


def _values(content: bytes, title: str) -> Iterator[tuple[Place, int]]:
    """Yield the place and the height of each cell of the sheet that shows a value."""
    row, sheet = 0, None
    for event, element in ElementTree.iterparse(BytesIO(content), ("start", "end")):
        if event == "start" and element.tag == _TABLE + "table":
            row, sheet = 0, element.get(_TABLE + "name")
        elif event == "end" and element.tag == _TABLE + "table-row":
            column = 0
            for cell in element if sheet == title else ():
                if cell.tag == _TABLE + "table-cell" and _VALUE_TYPE in cell.attrib:
                    yield (row, column), _count(cell, "rows-spanned")
                column += _count(cell, "columns-repeated")
            row += _count(element, "rows-repeated")
            element.clear()


def _count(element: ElementTree.Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))
