"""A Ray cluster of a head and a worker node, on loopback."""

import contextlib
import os
import tempfile
from pathlib import Path
from unittest import mock

NODE = {"num_cpus": 2, "object_store_memory": 300 << 20, "node_ip_address": "127.0.0.1"}


@contextlib.contextmanager
def cluster():
    import ray
    from ray.cluster_utils import Cluster

    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, HOME=home):
        # Without this file, the head asks clouds' metadata addresses where it runs.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        started = Cluster(initialize_head=True, head_node_args=NODE | {"include_dashboard": False})
        try:
            started.add_node(**NODE)
            ray.init(started.address, _node_ip_address="127.0.0.1", log_to_driver=False)
            yield started
        finally:
            ray.shutdown()
            started.shutdown()
