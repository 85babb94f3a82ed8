"""The benchmarks' data on an S3 server on loopback, which is as far away and as fast as a cloud's.

It serves from the process that starts the measurements, and so shares no lock with a contender.
"""

import contextlib
import sys
from pathlib import Path

from workloads import FOLDER, files

sys.path.insert(0, str(Path(__file__).parents[1]))

LATENCY = 0.040
RATE = 80e6


@contextlib.contextmanager
def served(data, paths=None):
    """Gives the URL of a folder with a workload's files, or with some `paths` in its folder."""
    from tests.object_storage import ObjectStorage

    objects = {
        f"bench/{path.relative_to(FOLDER)}": path for path in map(Path, paths or files(data))
    }
    with ObjectStorage(LATENCY, RATE, remember=True) as server:
        server.create_bucket("bench")
        for key, path in objects.items():
            server.put(key, path.read_bytes())
        for key in objects:
            server.answer("GET", f"/{key}", {})  # So that no measurement waits for moto.
        yield server.s3_url(f"bench/{data}")
