"""Archives, folders, Arrow's formats and JSON."""

import gzip
import io
import json
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from shiftmatch.tables.io import archives, columnar, records
from shiftmatch.tables.io.outputs import check_outputs
from shiftmatch.tables.io.reading import read_chunks, read_table
from shiftmatch.tables.options import Notes, ReadOptions

FRAME = pd.DataFrame({"town": ["Köln", "Bern", "Genf"], "size": [3, 12, 4]})
CSV, PARQUET = FRAME.to_csv(index=False).encode(), FRAME.to_parquet(index=False)
LINES = FRAME.to_json(orient="records", lines=True).encode()
TEXTS = FRAME.astype(str).to_dict("list")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, content=None):
    if content is not None:
        with open(name.partition(":")[0], "wb") as file:
            file.write(content)
    return read_table(name, ReadOptions(), Notes())


def texts(table):
    return {name: table.texts(name) for name in table.names}


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(name, content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


BOOK = written(lambda file: FRAME.to_excel(file, index=False, sheet_name="towns"))
SAME = {
    "plain under another name": CSV,
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "a Mac's zip": zipped({"d/": "", "d/a.csv": CSV, "__MACOSX/d/._a.csv": "x", ".DS_Store": "x"}),
    "zipped workbook": zipped({"a.xlsx": BOOK}),
    "zipped Parquet": zipped({"a.parquet": PARQUET}),
    "zipped parts": zipped(
        {"t/part-0": FRAME[:1].to_parquet(), "t/part-1": FRAME[1:].to_parquet()}
    ),
    "tar.gz": tarred("./d/a.csv", CSV),
    "JSON Lines": LINES,
    "JSON Lines in UTF-16": LINES.decode().encode("utf-16"),
    "jsonl.gz": gzip.compress(LINES),
    "JSON array": FRAME.to_json(orient="records", indent=2).encode(),
    "Feather": written(FRAME.to_feather),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_containers_of_one_table(content):
    assert texts(read("a.gz", content)) == TEXTS


def test_a_member_is_chosen_by_name():
    with pytest.raises(ValueError, match=r"archive of 'd/test.pq', 'd/train.pq'.*FILE:d/test.pq"):
        read("a.zip", zipped({"d/train.pq": PARQUET, "d/test.pq": PARQUET}))
    assert texts(read("a.zip:train.pq")) == texts(read("a.zip:d/test.pq")) == TEXTS
    assert texts(read("b.zip:a.xlsx:towns", zipped({"a.xlsx": BOOK, "README": "x"}))) == TEXTS


LOCKED = bytearray(zipped({"a.csv": CSV}))
LOCKED[LOCKED.index(b"PK\1\2") + 8] |= 1
REFUSED = {
    "password": (LOCKED, "password"),
    "zip bomb": (zipped({"a": bytes(1 << 21)}), "unpacks to over"),
    "gzip bomb": (gzip.compress(b"1\n" * (1 << 21)), "unpacks to over"),
    "Feather 1": (b"FEA1" + bytes(100), "Feather file of version 1"),
    "a way out": (tarred("../a.csv", CSV), "outside the destination"),
    "cut zstd": (SAME["zstd"][:-5], "damaged"),
    "cut Feather": (SAME["Feather"][:-30], "damaged"),
    "cut JSON": (LINES[:-5], "row 3 is not one whole record"),
    "JSON under a comment": (b"# towns\n" + LINES, "row 1 is not one whole record"),
    "JSON of columns": (FRAME.to_json().encode(), "not one whole record"),
    "wrapped JSON": (FRAME.to_json(orient="table").encode(), "not one whole record"),
    "JSON without common keys": (json.dumps([{n: 1} for n in range(2000)]).encode(), "in common"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals(content, message, monkeypatch):
    monkeypatch.setattr(archives, "_ANY_SIZE", 1 << 20)
    with pytest.raises(ValueError, match=f"data .*{message}"):
        read("data", content)


def test_json_with_absent_keys_mixed_types_and_nested_values(monkeypatch):
    rows = [{"id": 2**60 + 1, "a": 1}, {"a": "x", "user": {"age": 3}}, {"v": [0.5, 1], "a": None}]
    table = read("a", "\n\n".join(map(json.dumps, rows)).encode())
    assert (table.names, table.lines.tolist()) == (["id", "a", "user.age", "v"], [1, 3, 5])
    assert (table.texts("id")[0], table.texts("a")) == (str(2**60 + 1), ["1", "x", ""])
    assert (table.texts("user.age"), table["v"][2].as_py()) == (["", "3", ""], [0.5, 1])
    monkeypatch.setattr(records, "CHUNK_CELLS", 1)
    assert [chunk.names for chunk in read_chunks("a", ReadOptions(), Notes())] == [table.names] * 3


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_categories_stay_categories(write):
    frame = FRAME.astype("category").assign(grade=pd.Categorical([1, 2, 1], ordered=True))
    table = read("a", written(lambda file: write(frame, file)))
    assert (table.coded, table.texts("size")) == ({"town", "size"}, TEXTS["size"])


def test_a_partitioned_folder(tmp_path):
    parts = {
        "zip=007/part-2": pd.DataFrame({"x": [1]}),
        "zip=007/part-10": pd.DataFrame({"y": ["b"], "x": [2.5]}),
        "zip=A%2FB/part-0": pd.DataFrame({"x": [3], "y": [None]}),
        "zip=__HIVE_DEFAULT_PARTITION__/part-0": pd.DataFrame({"x": [4]}),
    }
    for name, frame in parts.items():
        (tmp_path / "t" / name).parent.mkdir(parents=True, exist_ok=True)
        frame.to_parquet(f"t/{name}")
    for name in ("_SUCCESS", "zip=007/.part-2.crc"):
        (tmp_path / "t" / name).touch()
    table = read("t")
    expected = {
        "x": ["1", "2.5", "3", "4"],
        "zip": ["007", "007", "A/B", ""],
        "y": ["", "b", "", ""],
    }
    assert (texts(table), table.lines.tolist()) == (expected, [1, 2, 3, 4])
    with pytest.raises(ValueError, match=r"the folder .* is an input"):
        check_outputs([tmp_path / "t" / "predictions.parquet"], [tmp_path / "t"])
    pd.DataFrame({"x": ["text"]}).to_parquet("t/zip=007/part-3")
    with pytest.raises(ValueError, match=r"disagree on a column's type.*Field x"):
        read("t")
    (tmp_path / "t" / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="old versions of its rows"):
        read("t")


@pytest.mark.parametrize("name", ["zipped Parquet", "Feather"])
def test_chunks_are_bounded(name, monkeypatch):
    read("a", SAME[name])
    monkeypatch.setattr(columnar, "CHUNK_CELLS", 2)
    assert [c.lines.tolist() for c in read_chunks("a", ReadOptions(), Notes())] == [[1, 2], [3]]
