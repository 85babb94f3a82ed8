"""How many cores this process has to itself."""

import functools
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

# As torchrun, Open MPI, MPICH and Slurm set them.
_RANKS_ON_THE_HOST = (
    "LOCAL_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "SLURM_NTASKS_PER_NODE",
)


def own_cores(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """Its share of the host's cores or of its container's quota, among the ranks on the host."""
    counts = (environment.get(name, "") for name in _RANKS_ON_THE_HOST)
    ranks = max(int(next(filter(str.isdecimal, counts), "1")), 1)
    share = math.ceil(_cores_of_all(root) / ranks)
    # Ranks that are bound to cores have had their shares cut already, so those are not divided.
    return min(len(os.sched_getaffinity(0)), share) if hasattr(os, "sched_getaffinity") else share


@functools.cache
def _cores_of_all(root: Path) -> float:
    """Each `iter()` asks, and reading them takes as long as making a batch."""
    return min([os.cpu_count() or 1, *_quotas(root)])


def _quotas(root: Path) -> Iterator[float]:
    """In cores, of the process's control group and of those above it, in either version."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = PurePosixPath(path.lstrip("/"))
                for level in (group, *group.parents):
                    yield from _quota(root / "sys/fs/cgroup" / controllers / level)


def _quota(group: Path) -> Iterator[float]:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # No limit is "max", or else -1.
            quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
            if quota > 0 and period > 0:
                yield quota / period
