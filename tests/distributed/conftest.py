import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="package")
def client():
    """Two worker processes on loopback. A nanny restarts one that is killed."""
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client
