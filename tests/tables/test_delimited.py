import bz2
import csv
import gzip
import io
import lzma
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftmatch.tables import cells
from shiftmatch.tables.io import decoding, grid
from shiftmatch.tables.io.reading import read_chunks, read_table
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import Notes, ReadOptions

CLEAN = "city,size,price,label\nZürich,3,1250.5,a\nKöln,,0.25,b\nZürich,12,-7,a\nBern,4,80,b\n"
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "data.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        notes = Notes()
        return read_table(str(path), ReadOptions(**options), notes), " ".join(notes.sentences())

    return read


def assert_clean(table):
    assert [cells.fold(text) for text in table.texts("city")] == [
        "zürich",
        "köln",
        "zürich",
        "bern",
    ]
    np.testing.assert_array_equal(read_numbers(table, "size"), [3, np.nan, 12, 4])
    np.testing.assert_array_equal(read_numbers(table, "price"), [1250.5, 0.25, -7, 80])
    assert table.texts("label") == list("abab")


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1250", "1.250"),
    "thousands commas": CLEAN.replace("1250.5", '"$1,250.50"'),
    "percent and brackets": CLEAN.replace("0.25", "25%").replace("-7", "(7)"),
    "tabs": CLEAN.replace(",", "\t"),
    "Hive's delimiter": CLEAN.replace(",", "\x01"),
    "unit separators": CLEAN.replace(",", "\x1f").encode("cp1252"),
    "padding": CLEAN.encode("cp1252") + bytes(4000),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",,", ",NA,").replace(",", "   ").replace("a\n", "a \n"),
    "declared delimiter": "sep=;\n" + GERMAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "stray spaces": CLEAN.replace(",", " ,\u00a0"),
    "header case": HEADER.upper() + "\n" + BODY,
    "question mark": CLEAN.replace(",,", ",?,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "dash": CLEAN.replace(",,", ",-,"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters under the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "NumPy's header": "# " + CLEAN,
    "R's row names": "\n".join(
        [HEADER, *(f"r{i},{line}" for i, line in enumerate(BODY.splitlines()))]
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_spellings_of_one_table(read, content):
    assert_clean(read(content)[0])


SKIPPED = {
    "title": ("Flats, 2024\n\n" + CLEAN, "row 1 above"),
    "padded title": ("Flats,,,\nExported,2024-01-31,,\n,,,\n" + CLEAN, "2 rows (1, 2) above"),
    "blank rows": (CLEAN.replace("b\nZ", "b\n\n,,,\nZ"), "2 rows (4, 5), blank"),
    "repeated header": (CLEAN.replace("Bern", HEADER + "\nBern"), "row 5, where the header"),
    "comment": (CLEAN.replace("Bern", "# checked\nBern"), "row 5, a comment"),
    "units": (f"{HEADER}\n,m²,CHF,\n{BODY}", "row 2, which gives units"),
    "total": (CLEAN + "Total,19,1323.75,\n", "row 6 under the table, from 'Total'"),
    "remark": (CLEAN + "\nSource: the land registry\n", "row 7 under the table"),
}


@pytest.mark.parametrize("label", [None, "label"])
@pytest.mark.parametrize(("content", "note"), SKIPPED.values(), ids=SKIPPED)
def test_every_skipped_row_is_noted(read, content, note, label):
    table, notes = read(content, label=label)
    assert_clean(table)
    assert note in notes


def test_a_missing_header_is_noticed_and_can_be_supplied(read):
    table, notes = read(BODY)
    assert (table.names, len(table)) == (["1", "2", "3", "4"], 4)
    assert "first row is read as data" in notes
    assert_clean(read(BODY, names=tuple(HEADER.split(",")))[0])
    assert_clean(table.named_like(HEADER.split(","), "label", Notes()))


@pytest.mark.parametrize("first", ["?\tfine, thanks", "\tfine, thanks", "1\tfine, thanks"])
def test_a_first_row_without_a_label_is_still_a_row(read, first):
    table, _ = read(first + "\n0\tbad, very bad\n1\tgood\n0\tno, no, no\n", header=False)
    assert len(table) == 4


@pytest.mark.parametrize(
    ("header", "options"),
    [("0,1,2,3", {}), ("2021,2022,2023,kind", {"label": "kind"}), ("7,8,9,5", {"header": True})],
)
def test_headers_made_of_numbers(read, header, options):
    table, _ = read(header + "\n5,1,4,0\n6,2,2,1\n9,9,1,0\n", **options)
    assert (table.names, len(table)) == (header.split(","), 3)


def test_a_label_that_is_also_a_value_does_not_make_a_header(read):
    table, _ = read("1,ham\n2,spam\n3,ham\n4,spam\n", label="spam")
    assert len(table) == 4


def test_one_column(read):
    table, _ = read("review\ngood, cheap\nbad\nfine\nnot for me\n")
    assert table.texts("review") == ["good, cheap", "bad", "fine", "not for me"]


def test_one_column_with_decimal_commas(read):
    table, _ = read("price\n1,5\n2,25\n3,5\n", expected=("price", "label"))
    assert read_numbers(table, "price").tolist() == [1.5, 2.25, 3.5]


@pytest.mark.parametrize("last", ["New York,,,", "sum,1,2,a"])
def test_a_last_row_that_only_resembles_a_footer(read, last):
    table, notes = read(CLEAN + last)
    assert (len(table), notes) == (5, "")


def test_options_overrule_the_guesses(read):
    table, _ = read("x,y,z,w\n" + CLEAN + "Total,1,2,c\n", skip_rows=1, skip_footer=0)
    assert table.texts("city")[-1] == "Total"
    assert table.lines.tolist() == [3, 4, 5, 6, 7]
    assert_clean(read(CLEAN + "a,b\n", skip_footer=1)[0])
    assert read("a,b,c\n1,2,3\n4,5\n", pad_rows=True)[0].texts("c") == ["3", ""]
    table, _ = read("a,b\nNA,-999\nEU,2\n", missing=("-999",), not_missing=("NA",))
    assert (table.texts("a"), table.texts("b")) == (["NA", "EU"], ["", "2"])


def test_stray_quotes_in_tsv_swallow_no_rows(read):
    table, notes = read('1\t"great" value\n0\t"never again\n1\tthe 12" one\n0\tno\n')
    assert table.texts("2") == ['"great" value', '"never again', 'the 12" one', "no"]
    assert "quotation marks" in notes


@pytest.mark.parametrize(("mark", "value"), [(".", 1.234), (",", 1234)])
def test_an_ambiguous_number_is_not_guessed(read, mark, value):
    content = "a;b\n1.234;1\n2.500;2\n"
    with pytest.raises(ValueError, match=r"row 2, column 'a'.*1.234 or 1234.*--decimal"):
        read_numbers(read(content)[0], "a")
    assert read_numbers(read(content, decimal=mark)[0], "a")[0] == value
    assert read_numbers(read(content + f"3;0{mark}5\n")[0], "a")[0] == value


def test_chunks_remember_the_decimal_mark_and_the_row_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 4)
    (tmp_path / "a.csv").write_text("a;b\n0,5;1\n2;1\n\n1.234;1\n")
    chunks = list(read_chunks(str(tmp_path / "a.csv"), ReadOptions(), Notes()))
    assert [read_numbers(chunk, "a").tolist() for chunk in chunks] == [[0.5, 2], [1234]]
    assert [chunk.lines.tolist() for chunk in chunks] == [[2, 3], [5]]


REFUSED = {
    "empty": ("", "is empty"),
    "header only": (HEADER, "header but no rows"),
    "short row": (CLEAN + "Bern,4\n", "row 6 has 2 cells.*--pad-rows"),
    "long row": (CLEAN + "Bern,4,1,5,b\n", "row 6 has 5 cells"),
    "open quote": (CLEAN.replace("Köln", '"Köln'), "row 3: a quotation mark.*--no-quotes"),
    "equal names": (CLEAN.replace("size", "city"), "columns 1 and 2.*--columns"),
    "binary": (bytes(range(256)), "not text"),
    "old Excel": (b"\xd0\xcf\x11\xe0" + bytes(100), "damaged or password-protected"),
    "JSON": ('{"a": {"0": 1, "1": 2}}', "is JSON"),
    "cut gzip": (SAME["gzip"][:-12], "damaged"),
    "cut UTF-16": (SAME["UTF-16"][:-1], "not valid utf-16"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_errors_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"data.csv.*{message}"):
        read(content)


def test_a_late_accent_is_read(read, monkeypatch):
    late = CLEAN.replace("ü", "u").replace("ö", "o") + "Bern,1,2,a\n" * 30_000 + "Köln,1,2,a\n"
    assert read(late.encode("cp1252"))[0].texts("city")[-1] == "Köln"
    monkeypatch.setattr(decoding, "_SAMPLE_BYTES", 16)
    assert_clean(read(CLEAN.encode())[0])
    assert_clean(read(CLEAN.encode("cp1252"), encoding="cp1252")[0])


@pytest.mark.parametrize(("encoding", "given"), [("utf-8", "utf-8"), ("utf-8-sig", None)])
def test_a_stray_byte_spoils_only_its_cell(read, encoding, given):
    table, notes = read(CLEAN.encode(encoding) + b"K\xf6ln,1,2,a\n", encoding=given)
    assert table.texts("city") == ["Zürich", "Köln", "Zürich", "Bern", "K\ufffdln"]
    assert "row 6 had bytes that are not utf-8" in notes
    with pytest.raises(ValueError, match=r"not valid utf-8.* \(see row 6\).*mix encodings"):
        read(CLEAN.encode(encoding) + BODY.encode("cp1252") * 5, encoding=given)


WORDS = {
    "cp1250 iso8859-2": "Łódź Gdańsk Śrem Wałbrzych",
    "cp1251 koi8-r cp866 utf-16-le": "Омск Тверь Самара Новгород",
    "cp1252 mac-roman": "Genève Orléans Besançon Sète",
    "cp1253": "Πάτρα Λάρισα Ηράκλειο",
    "cp1254": "İzmir Eskişehir Diyarbakır",
    "cp1255": "חיפה נתניה ירושלים",
    "cp1256": "القاهرة بغداد الرياض",
    "cp1257": "Rīga Liepāja Jēkabpils",
    "cp850": "München Köln Düsseldorf Gießen",
    "cp874": "กรุงเทพ เชียงใหม่",
    "shift_jis euc-jp utf-16-be": "さいたま 横浜 つくば 京都",
    "gbk": "深圳 成都 杭州 重庆",
    "big5": "臺北 新竹 桃園 高雄",
    "euc-kr": "대구 대전 광주 서울",
}
WESTERN = ["Joël", "Tromsø", "£12", "5 €", "20°C", "it’s", "MÜLLER", "Haïti", "Forlì", "Ø 5"]
SAMPLES = [(code, words.split()) for codes, words in WORDS.items() for code in codes.split()]
SAMPLES += [("cp1252", [word, "plain"]) for word in WESTERN]


@pytest.mark.parametrize(("encoding", "words"), SAMPLES)
def test_the_encoding_is_found(read, encoding, words):
    text = "word,x\n" + "".join(f"{word},{row}.5\n" for row, word in enumerate(words * 10))
    assert read(text.encode(encoding))[0].texts("word") == words * 10


@pytest.mark.parametrize("given", ["cp1251", "utf-16", "shift_jis"])
@pytest.mark.parametrize("actual", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_named_encoding_leaves_unicode_alone(read, given, actual):
    assert_clean(read(CLEAN.encode(actual), encoding=given)[0])
    assert read("a,b\n1,2\n".encode(actual), encoding=given)[0].names == ["a", "b"]


def test_a_cell_that_is_utf_8_by_chance(read):
    content = "sex,x\n女,1\n女,2\n男,3\n".encode("gbk")
    assert read(content, encoding="gbk")[0].texts("sex") == list("女女男")


@pytest.mark.parametrize("delimiter", ",\t")
def test_backslashes(read, delimiter):
    escaped = [r'"the \"Swan\", Bath"', r'"12\""', r'"a\\b \"c\""']
    doubled = [r'"C:\temp\"', r'"{""a"": ""\""b\""""}"']
    rows = [f"{cell}{delimiter}1\n" for cell in escaped + doubled]
    texts = read(f"text{delimiter}x\n" + "".join(rows))[0].texts("text")
    assert texts == ['the "Swan", Bath', '12"', r'a\b "c"', "C:\\temp\\", r'{"a": "\"b\""}']


@pytest.mark.parametrize("title", ["Run 7,taken on Friday, 3 May", "Exported,2024-01-31"])
def test_a_title_as_wide_as_the_table(read, title):
    table, _ = read(f"{title}\nnm,light\n400,0.5\n410,0.7\n420,0.6\n430,0.1\n")
    assert (table.names, len(table)) == (["nm", "light"], 4)


def test_a_long_cell_leaves_the_csv_module_as_it_was(read):
    assert len(read(f'a,b\n1,"{"x" * 200_000}"\n', header=True)[0].texts("b")[0]) == 200_000
    assert csv.field_size_limit() == 131_072


@pytest.mark.parametrize("size", [1, 7, 30])
def test_blocks_may_end_anywhere(read, monkeypatch, size):
    content = "Flats\r\n\r\n" + CLEAN.replace("Bern", '"Bern\n"').replace("\n", "\r\n") * 40
    content += "\nSource: the land registry\n"
    options = {"delimiter": ",", "skip_rows": 2}
    whole, notes = read(content, **options)
    monkeypatch.setattr(decoding, "_WHOLE_BLOCK", size)
    cut, same_notes = read(content, **options)
    assert (len(cut), cut.columns, cut.lines.tolist()) == (160, whole.columns, whole.lines.tolist())
    assert sorted(same_notes) == sorted(notes)


def test_a_named_encoding(read):
    russian = "город,цена\nМосква,1\nКазань,2\n".encode("cp1251")
    assert "read as cp1251, as in 'город', 'цена' (--encoding" in read(russian)[1]
    table, _ = read(russian, encoding="cp1251")
    assert table.texts("Город") == ["Москва", "Казань"]
    with pytest.raises(ValueError, match="not a known text encoding"):
        read(CLEAN, encoding="klingon")


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(decoding, "LONGEST_LINE", 100)
    with pytest.raises(ValueError, match="row 6 is over 100 characters"):
        read(CLEAN + "x" * 1000)


@pytest.mark.parametrize(
    ("first", "second"),
    [("Yes", " yes "), ("1", "1.0"), ("1", "1.000e+00"), ("é", "e\u0301"), (">50K", ">50K.")],
)
def test_equal_values(first, second):
    assert cells.value_key(first) == cells.value_key(second)


@pytest.mark.parametrize(("first", "second"), [("01", "1"), ("10", "1"), ("-1", "1"), ("1e5", "2")])
def test_unequal_values(first, second):
    assert cells.value_key(first) != cells.value_key(second)


@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(value, marks):
    text = f"{value:,.2f}".translate(str.maketrans(",.", marks))
    assert cells.readings(text) == {marks[1]: float(f"{value:.2f}")}


@given(
    st.lists(st.text('ab ,;"\n\t|', min_size=1).map(lambda s: f"x{s}x"), min_size=2, max_size=6),
    st.sampled_from(",;\t"),
)
def test_quoted_text_reads_back(read, texts, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("n", "text"), *enumerate(texts)])
    assert read(file.getvalue(), delimiter=delimiter)[0].texts("text") == texts


@settings(max_examples=300)
@given(st.text('1a,;."\n\r\t #-\ufeff?', max_size=40))
def test_any_text_gives_a_table_or_a_message_of_ours(read, content):
    try:
        table, _ = read(content)
    except ValueError as error:
        assert "damaged" not in str(error)
    else:
        for name in table.names:
            with suppress(ValueError):
                assert len(read_numbers(table, name)) == len(table)
