import datetime
import zipfile

import pytest
import xlsxwriter
import xlwt

from shiftmatch.tables.io import workbook
from shiftmatch.tables.io.reading import read_table
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import Notes, ReadOptions

NAMES = ["site", "day", "time", "wait", "flag", "x"]
STYLES = ["General", "yyyy-mm-dd", "hh:mm:ss", "[h]:mm:ss", "General", "General"]
ROW = [datetime.date(2024, 1, 31), datetime.time(3, 4, 5), 1.5, True]


def read(name, **options):
    return read_table(str(name), ReadOptions(**options), Notes())


def write_xlsx(path, formula=False):
    with xlsxwriter.Workbook(path) as book:
        hidden, sheet = book.add_worksheet("old"), book.add_worksheet("data")
        hidden.write_column(0, 0, "abc"), hidden.write_column(0, 1, "abc")
        sheet.activate(), hidden.hide()
        sheet.write_row(2, 1, NAMES)
        sheet.merge_range(3, 1, 4, 1, "A")
        for row in (3, 4):
            for column, value in enumerate(ROW, 2):
                sheet.write(row, column, value, book.add_format({"num_format": STYLES[column - 1]}))
        sheet.write(3, 6, 1.234)
        sheet.write_formula(4, 6, "=1/0", None, 0 if formula else "#DIV/0!")


def write_strict(path, formula=False):
    write_xlsx(path, formula)
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile(path, "w") as book:
        for name, text in parts.items():
            usual = b"schemas.openxmlformats.org/spreadsheetml/2006"
            book.writestr(name, text.replace(usual, b"purl.oclc.org/ooxml/spreadsheetml"))


def write_xls(path):
    book = xlwt.Workbook()
    hidden, sheet = book.add_sheet("old"), book.add_sheet("data")
    hidden.visibility = 1
    for column, name in enumerate(NAMES, 1):
        hidden.write(0, column, name), hidden.write(1, column, name), sheet.write(2, column, name)
    sheet.write_merge(3, 4, 1, 1, "A")
    for row in (3, 4):
        for column, value in enumerate(ROW, 2):
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=STYLES[column - 1]))
    sheet.write(3, 6, 1.234)
    sheet.row(4).set_cell_error(6, "#DIV/0!")
    book.save(path)


def write_ods(path, height=2, below="<table:covered-table-cell/>"):
    def cell(kind, value):
        key = "value" if kind == "float" else f"{kind}-value"
        return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}"/>'

    same = cell("date", "2024-01-31") + cell("time", "PT03H04M05S") + cell("time", "PT36H00M00S")
    same += cell("boolean", "true")
    merged = cell("string", "A").replace("/>", f' table:number-rows-spanned="{height}"/>')
    rows = ["".join(cell("string", name) for name in NAMES)]
    rows += [merged + same + cell("float", 1.234)]
    rows += [below + same + cell("string", "#DIV/0!")]
    start = '<table:table-cell table:number-columns-repeated="2"/>'
    body = f'<table:table-row table:number-rows-repeated="2">{start}</table:table-row>'
    body += "".join(f"<table:table-row>{start}{row}</table:table-row>" for row in rows)
    other = (
        f'<table:table table:name="note"><table:table-row>{merged}</table:table-row></table:table>'
    )
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table")
    )
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'{other}<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


each_kind = pytest.mark.parametrize("write", [write_xlsx, write_strict, write_xls, write_ods])


@each_kind
def test_the_cells_of_a_table_that_starts_in_row_3(tmp_path, write):
    write(tmp_path / "book")
    table = read(tmp_path / "book")
    assert (table.names, table.lines.tolist()) == (NAMES, [4, 5])
    assert [table.texts(name)[1] for name in ("site", "day", "x")] == ["A", "2024-01-31", ""]
    numbers = [read_numbers(table, name)[0] for name in NAMES[2:]]
    assert numbers == [11_045, 129_600, 1, 1.234]


@pytest.mark.parametrize(("kind", "site"), [("covered-table-cell", "A"), ("table-cell", "7")])
def test_a_merged_range_of_an_ods_ends_at_the_next_value_that_shows(tmp_path, kind, site):
    below = f'<table:{kind} office:value-type="float" office:value="7"/>'
    write_ods(tmp_path / "book", 50, below)
    assert read(tmp_path / "book").texts("site") == ["A", site]


@pytest.mark.parametrize("write", [write_xlsx, write_strict])
def test_a_formula_without_its_result(tmp_path, write):
    write(tmp_path / "book", formula=True)
    with pytest.raises(ValueError, match="cell G5 has a formula without its result"):
        read(tmp_path / "book")
    assert len(read(tmp_path / "book", is_used=lambda name: name != "x")) == 2


def test_a_zero_among_saved_results_is_a_result(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "x")
        for row, result in enumerate([0, 3, 0], 1):
            sheet.write_formula(row, 0, f"={result}", None, result)
    assert read(tmp_path / "book").texts("x") == ["0", "3", "0"]


def test_a_far_cell(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1), sheet.write("XFD1048576", 1)
    with pytest.raises(ValueError, match="has a cell far from the others"):
        read(tmp_path / "book")


def test_a_panic_becomes_a_message(tmp_path, monkeypatch):
    def panic(file):
        raise type("PanicException", (BaseException,), {})("index out of bounds")

    write_xls(tmp_path / "book")
    monkeypatch.setattr(workbook, "load_workbook", panic)
    with pytest.raises(ValueError, match="book is damaged"):
        read(tmp_path / "book")
