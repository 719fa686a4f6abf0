import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from shiftmatch.datasets import files, load_task, load_tasks

PATIENTS = b"60,1,0\n50,?,2\n"
TASK = ("heart_disease", "cleveland->va")


@pytest.fixture(autouse=True)
def origin(tmp_path, monkeypatch):
    """A server on the loopback interface that stands in for the pinned origin."""
    folder = tmp_path / "served/owner/repository/commit"
    folder.mkdir(parents=True)
    checksums = {}
    for hospital in ("cleveland", "va"):
        (folder / f"processed.{hospital}.data").write_bytes(PATIENTS)
        checksums[f"heart_disease/processed.{hospital}.data"] = hashlib.sha256(PATIENTS).hexdigest()
    requests, faults, waits = [], [], []
    monkeypatch.setattr("pooch.core.time.sleep", waits.append)

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

        def do_GET(self):
            if not faults:
                return super().do_GET()
            self.send_response(faults.pop(0))
            self.send_header("Content-Length", len(PATIENTS))
            self.end_headers()
            self.wfile.write(PATIENTS[:5])

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(files, "_HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(files, "ORIGINS", {"owner/repository/commit": checksums})
    monkeypatch.setenv("SHIFTMATCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SHIFTMATCH_DATA", raising=False)
    cache = tmp_path / "cache/heart_disease"
    yield SimpleNamespace(folder=folder, requests=requests, cache=cache, faults=faults, waits=waits)
    server.shutdown()
    server.server_close()


def test_files_are_downloaded_once(origin):
    for _ in range(2):
        assert load_task(*TASK).y_target.tolist() == [0, 1]
    assert len(origin.requests) == 2


def test_a_busy_server_and_a_cut_are_tried_again_after_growing_waits(origin):
    origin.faults += [429, 503, 200]
    assert load_task(*TASK).y_target.tolist() == [0, 1]
    assert (len(origin.requests), origin.waits) == (5, [1, 2, 3])
    assert len(list(origin.cache.iterdir())) == 2


def test_a_damaged_cache_is_downloaded_again(origin):
    load_task(*TASK)
    (origin.cache / "processed.va.data").write_bytes(b"1,1,1\n")
    assert load_task(*TASK).y_target.tolist() == [0, 1]


def test_a_wrong_checksum_is_refused_and_not_cached(origin):
    (origin.folder / "processed.cleveland.data").write_bytes(b"1,1,1\n")
    with pytest.raises(OSError, match="SHA256"):
        load_task(*TASK)
    assert list(origin.cache.iterdir()) == []


def test_a_failed_download_says_what_to_do(origin):
    (origin.folder / "processed.cleveland.data").unlink()
    with pytest.raises(OSError, match=r"404.*SHIFTMATCH_DATA"):
        load_task(*TASK)


def test_nothing_is_requested_without_an_origin_or_with_a_folder(origin, tmp_path):
    with pytest.raises(FileNotFoundError, match="no pinned public origin"):
        load_tasks("decaf7")
    with pytest.raises(FileNotFoundError, match="has no file"):
        load_task(*TASK, data_home=tmp_path)
    assert origin.requests == []
