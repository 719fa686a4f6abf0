import pytest

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def worker_pair():
    """Two worker processes on loopback. A nanny restarts one that is killed."""
    with (
        # Dask closes a nanny whose worker is absent this long after it first left. At the default
        # of 15 s, one test's restart would fall on the deadline that an earlier test had set.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1.2GB",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
    ):
        yield cluster


@pytest.fixture(scope="module")
def client(worker_pair):
    """While it is open it is Dask's default, so it must not outlast the tests that want it."""
    with distributed.Client(worker_pair) as client:
        yield client
