"""A real Dask cluster of two worker processes. Import both fixtures, and ask for `client`."""

import pytest


@pytest.fixture(scope="session")
def cluster_client(request):
    """One for the whole run, however many modules import this. It is nobody's default client."""
    distributed = pytest.importorskip("distributed")
    config = request.config
    if not hasattr(config, "cluster_client"):
        cluster = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
        config.add_cleanup(cluster.close)
        config.cluster_client = distributed.Client(cluster, set_as_default=False)
        config.add_cleanup(config.cluster_client.close)
    return config.cluster_client


@pytest.fixture
def client(cluster_client):
    """The cluster's client, as the current one for this test alone."""
    import dask

    # By name, because a worker that is restarted is sent a pickle of the configuration.
    settings = {"scheduler": "distributed"}
    # That long after a loss, the cluster closes the worker if it is away, even for a later kill.
    settings["distributed.deploy.lost-worker-timeout"] = "1d"
    with cluster_client.as_current(), dask.config.set(settings):
        yield cluster_client
        # Here, so that a test that loses a worker for good is the one that fails, in any order.
        cluster_client.wait_for_workers(2, timeout=120)
