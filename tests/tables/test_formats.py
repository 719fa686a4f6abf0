import datetime

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from shiftmatch.tables.io import matrices
from shiftmatch.tables.io.matlab import load_matlab
from shiftmatch.tables.io.reading import read_table
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import Notes, ReadOptions

X = np.array([[1.234, 0], [0, 2], [3, 4.5]])
Y = np.array([1, 0, 1])


def read(name, **options):
    return read_table(str(name), ReadOptions(**options), Notes())


def matrix_of(table):
    if table.block is not None:
        return table.block.toarray()
    return np.column_stack([read_numbers(table, n) for n in table.names if n != table.label])


def workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(path)
    return path


def test_excel_with_a_title_notes_merged_cells_and_numbers_as_text(tmp_path):
    day = datetime.datetime(2024, 1, 31)
    rows = [["Report"], [], ["site", "x", "y", "day"], ["A", 1.234, 1, day], [None, "2,5", 0]]
    rows += [["B", "#N/A", 1, day]]
    table = read(workbook(tmp_path / "a.xlsx", "A4:A5", notes=[["Read me"]], data=rows))
    assert table.texts("site") == ["A", "A", "B"]
    assert table.texts("day") == ["2024-01-31", "", "2024-01-31"]
    np.testing.assert_array_equal(read_numbers(table, "x"), [1.234, 2.5, np.nan])
    assert table.lines.tolist() == [4, 5, 6]


def test_excel_sheets_are_not_guessed(tmp_path):
    path = workbook(tmp_path / "a.xlsx", old=[["x", "y"], [1, 2]], new=[["x", "z"], [3, 4]])
    with pytest.raises(ValueError, match=r"sheets 'old', 'new'.*a.xlsx:old"):
        read(path)
    assert read(f"{path}:NEW").texts("x") == ["3"]
    assert read(path, label="y").texts("x") == ["1"]
    with pytest.raises(ValueError, match="no such sheet"):
        read(f"{path}:other")


def test_a_formula_without_its_result_is_not_a_gap(tmp_path):
    with pytest.raises(ValueError, match="cell B2 has a formula without its result"):
        read(workbook(tmp_path / "a.xlsx", data=[["x", "y"], [1, "=A2*2"]]))


def test_excel_escapes_durations_and_an_unused_formula(tmp_path):
    rows = [["colour", "wait", "sum"], ["red_x000D_\n", datetime.timedelta(1, 90), "=1+1"]]
    table = read(workbook(tmp_path / "a.xlsx", data=rows), is_used=lambda name: name != "sum")
    assert (table.texts("colour"), read_numbers(table, "wait").tolist()) == (["red"], [86_490])


def test_parquet_types(tmp_path):
    frame = pd.DataFrame({"x": [1.5, np.nan], "big": [2**60 + 1, 2], "flag": [True, False]})
    frame["kind"] = pd.Categorical([" a", None])
    frame.to_parquet(tmp_path / "a.bin")
    table = read(tmp_path / "a.bin")
    assert table["x"].null_count == 1
    assert table.texts("big") == [str(2**60 + 1), "2"]
    assert read_numbers(table, "flag").tolist() == [1, 0]
    assert table.texts("kind") == ["a", ""]


def test_numpy_files(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(X, dtype=">f8"))
    np.savez(tmp_path / "b.npz", X=X, y=Y)
    sparse.save_npz(tmp_path / "c.npz", sparse.csc_matrix(X))
    np.save(tmp_path / "d.npy", np.rec.fromarrays(X.T, names="u,v"))
    for name in ("a.npy", "b.npz", "c.npz", "d.npy"):
        np.testing.assert_array_equal(matrix_of(read(tmp_path / name)), X)
    assert read(tmp_path / "b.npz", label="y").texts("y") == ["1", "0", "1"]


def test_numpy_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match="Python objects"):
        read(tmp_path / "a.npy")


def test_several_matrices_need_a_choice(tmp_path):
    np.savez(tmp_path / "a.npz", Xs=X, Xt=2 * X.T, short=Y[:1])
    with pytest.raises(ValueError, match=r"holds 'Xs', 'Xt'.*a.npz:X,y"):
        read(tmp_path / "a.npz")
    np.testing.assert_array_equal(matrix_of(read(f"{tmp_path}/a.npz:Xt.T")), 2 * X)
    with pytest.raises(ValueError, match="1 labels for 3 rows"):
        read(f"{tmp_path}/a.npz:Xs,short")


def test_mat_with_sparse_columns_and_text_labels(tmp_path):
    labels = np.array(["yes", "no", "yes"], dtype=object)
    savemat(tmp_path / "a.mat", {"X": sparse.csc_matrix(X.T), "y": labels})
    table = read(tmp_path / "a.mat", label="y")
    np.testing.assert_array_equal(matrix_of(table), X)
    assert table.texts("y") == list(labels)


def test_mat_7_3(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["X"], file["y"] = X.T, Y[None]
        file["words"] = np.array([list(map(ord, word)) for word in ("né", "B ", "né")], np.uint16).T
        file["words"].attrs["MATLAB_class"] = np.bytes_("char")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    np.testing.assert_array_equal(matrix_of(read(tmp_path / "a.mat", label="y")), X)
    assert read(f"{tmp_path}/a.mat:X,words").texts("words") == ["né", "B", "né"]


def test_mat_7_3_with_cells_a_sparse_matrix_one_row_and_a_link(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["X"] = X
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        block = sparse.csc_matrix(X)
        file["S/data"], file["S/ir"], file["S/jc"] = block.data, block.indices, block.indptr
        file["S"].attrs["MATLAB_sparse"] = len(X)
        file["row"], file["link"] = X[:1].T, h5py.ExternalLink(tmp_path / "other.h5", "X")
        for word in ("yes", "n"):
            file[f"#refs#/{word}"] = np.array([list(map(ord, word))], np.uint16).T
            file[f"#refs#/{word}"].attrs["MATLAB_class"] = np.bytes_("char")
        labels = [[file[f"#refs#/{word}"].ref for word in ("yes", "n", "yes")]]
        file.create_dataset("y", data=labels, dtype=h5py.ref_dtype)
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    found = load_matlab(tmp_path / "a.mat", "a.mat")
    assert (set(found), found["y"].tolist()) == ({"S", "row", "y"}, ["yes", "n", "yes"])
    np.testing.assert_array_equal(found["S"].toarray(), X)
    assert found["row"].tolist() == X[:1].tolist()


def test_a_mat_file_that_can_crash_scipy(tmp_path):
    savemat(tmp_path / "a.mat", {"X": X})
    content = bytearray((tmp_path / "a.mat").read_bytes())
    content[176] = 0  # the type of the matrix's values
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.mat is damaged"):
        read(tmp_path / "a.mat")


def test_svmlight_in_chunks_of_different_widths(tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "_SVMLIGHT_LINES", 1)
    (tmp_path / "a").write_text("# made by hand\n+1 1:1.234\n0 2:2 # remark\n1 1:3 2:4.5\n")
    table = read(tmp_path / "a")
    np.testing.assert_array_equal(matrix_of(table)[:, 1:], X)
    assert (table.texts("label"), table.lines.tolist()) == (["1", "0", "1"], [2, 3, 4])


@pytest.mark.parametrize(
    ("line", "message"),
    [("1 2:1 1:1", "row 3 is not svmlight"), ("1 2000000000:1", "limit"), ("1 1:nan", "NaN")],
)
def test_bad_svmlight(tmp_path, line, message):
    (tmp_path / "a").write_text(f"1 1:1\n0 1:2\n{line}\n")
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "a")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "npz"])
def test_truncated_files(tmp_path, suffix):
    path, frame = tmp_path / f"a.{suffix}", pd.DataFrame(X, columns=["u", "v"])
    writers = {"xlsx": frame.to_excel, "parquet": frame.to_parquet}
    writers.get(suffix, lambda p: (np.save if suffix == "npy" else np.savez)(p, X))(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match=f"a.{suffix} (is damaged|cannot be read)"):
        read(path)


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(ValueError, match="is a folder"):
        read(tmp_path)
    with pytest.raises(ValueError, match="does not exist"):
        read(tmp_path / "a.csv")


def test_published_reviews_lose_no_line(data_home):
    path = data_home / "sentiment" / "dvd.task.train"
    table = read(path)
    assert len(table) == len(path.read_bytes().splitlines())
    assert set(table.texts("1")) == {"0", "1"}
