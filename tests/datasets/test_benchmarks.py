import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import savemat
from sklearn.preprocessing import normalize, scale

from shiftmatch.datasets import NAMES, load_sentiment, load_task, load_tasks, task_names
from shiftmatch.datasets.files import locate
from shiftmatch.datasets.origins import ORIGINS

OFFICE = ("amazon", "caltech", "dslr", "webcam")


def histogram_z_scores(X):
    return normalize(scale(X / X.sum(axis=1, keepdims=True)))


def z_scores(X):
    return normalize(scale(X.toarray() if sparse.issparse(X) else X))


@pytest.mark.parametrize(
    ("name", "task", "shape", "n_classes", "protocol"),
    [
        ("reuters", "places->orgs", (1043, 1016, 4415), 2, z_scores),
        ("surf", "dslr->caltech", (157, 1123, 800), 10, histogram_z_scores),
        ("inception_resnet", "amazon->webcam", (958, 295, 1000), 10, normalize),
        ("digits", "usps->mnist", (1800, 2000, 256), 10, normalize),
        ("coil20", "coil1->coil2", (720, 720, 1024), 20, z_scores),
        ("sentiment400", "books->electronics", (2000, 1998, 400), 2, z_scores),
    ],
)
def test_published_files_follow_their_protocol(data_home, name, task, shape, n_classes, protocol):
    raw = load_task(name, task, preprocess=False, data_home=data_home)
    ready = load_task(name, task, data_home=data_home)
    assert (len(ready.y_source), *ready.X_target.shape) == shape
    assert len(set(ready.y_source)) == len(set(ready.y_target)) == n_classes
    assert abs(ready.X_source - protocol(raw.X_source)).max() < 1e-9
    assert abs(ready.X_target - protocol(raw.X_target)).max() < 1e-9


def test_heart_disease_is_filled_and_scaled_over_the_pair(data_home):
    tasks = load_tasks("heart_disease", data_home=data_home)
    raw = load_task("heart_disease", tasks[0].name, preprocess=False, data_home=data_home)
    pooled = np.vstack([raw.X_source, raw.X_target])
    assert np.isnan(pooled).any()
    expected = scale(np.where(np.isnan(pooled), np.nanmedian(pooled, axis=0), pooled))
    assert_allclose(tasks[0].stacked()[0], expected, atol=1e-9)
    assert tasks[0].y_source.sum() == 139
    assert all(np.isfinite(task.stacked()[0]).all() for task in tasks)


def test_published_reviews_load(data_home):
    reviews = load_sentiment(tfidf=False, data_home=data_home)
    assert len(reviews) == 8
    assert all(1500 < len(texts) == len(y) <= 2000 for texts, y in reviews.values())


def test_pinned_checksums_are_those_of_the_files(data_home):
    import pooch

    for checksums in ORIGINS.values():
        for file, checksum in checksums.items():
            assert pooch.file_hash(locate(file, data_home)) == checksum


def test_task_counts():
    assert [len(task_names(name)) for name in NAMES] == [6, 12, 12, 12, 12, 2, 2, 12, 7, 12]


def write_decaf(home, variable="feas"):
    (home / "office_caltech_decaf6").mkdir()
    for size, name in enumerate(OFFICE, start=6):
        rows = np.random.default_rng(size).random((size, 5))
        labels = np.arange(size)[:, None] % 2 + 1
        savemat(
            home / f"office_caltech_decaf6/{name}_decaf.mat", {variable: rows, "labels": labels}
        )


@pytest.mark.parametrize("variable", ["feas", "fts"])
def test_a_users_decaf_files_load(tmp_path, monkeypatch, variable):
    write_decaf(tmp_path, variable)
    monkeypatch.setenv("SHIFTMATCH_DATA", str(tmp_path))
    first, second, *_ = load_tasks("decaf6")
    assert (first.name, first.X_target.shape) == ("amazon->caltech", (7, 5))
    assert_allclose(first.X_source, z_scores(np.random.default_rng(6).random((6, 5))))
    assert not np.shares_memory(first.X_source, second.X_source)


def test_bad_files_and_names_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"has no file reuters/org_vs_people_1\.mat"):
        load_tasks("reuters", data_home=tmp_path)
    write_decaf(tmp_path, "other")
    with pytest.raises(ValueError, match=r"amazon_decaf\.mat .* 'fts'"):
        load_tasks("decaf6", data_home=tmp_path)
    (tmp_path / "office_caltech_decaf6/amazon_decaf.mat").write_bytes(b"junk")
    with pytest.raises(ValueError, match=r"amazon_decaf\.mat is damaged"):
        load_tasks("decaf6", data_home=tmp_path)
    with pytest.raises(ValueError, match=r"name must be one of .*reuters"):
        load_tasks("imagenet", data_home=tmp_path)
    with pytest.raises(ValueError, match=r"task must be one of .*mnist->usps"):
        load_task("digits", "mnist", data_home=tmp_path)


def test_reviews_are_decoded_deduplicated_and_vectorised(tmp_path):
    (tmp_path / "sentiment").mkdir()
    files = {
        "books.task.train": b'1\tvery good "one\n1\tvery good two\n1\tvery good two\n',
        "books.task.test": b"0\tvery good caf\xe9\n",
        "kitchen_housewares.task.train": b"1\tvery good two\n0\tvery good\tpan\n",
        "kitchen_housewares.task.test": "1\tvery very good thé\n".encode(),
    }
    for name, content in files.items():
        (tmp_path / "sentiment" / name).write_bytes(content)
    texts = load_sentiment(["books", "kitchen"], tfidf=False, data_home=tmp_path)
    assert texts["books"].X == ['very good "one', "very good two", "very good café"]
    assert texts["kitchen"].X == ["very good\tpan", "very very good thé"]
    X, y = load_sentiment(["books", "kitchen"], data_home=tmp_path)["kitchen"]
    assert_array_equal(y, [0, 1])
    assert_allclose(X.toarray(), normalize([[1, 1, 1], [1, 1 + np.log(2), 1]]))
    with pytest.raises(ValueError, match="each of domains"):
        load_sentiment(["toys"], data_home=tmp_path)
