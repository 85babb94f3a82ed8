"""The default number of threads, on a host of 64 cores."""

import os

import pytest

from feedline.runtime.cores import own_cores

V1 = {"cpu,cpuacct/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "environment", "allowed", "expected"),
    [
        ("0::/\n", {"cpu.max": "max 100000\n"}, {}, 64, 64),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, {}, 64, 3),
        ("0::/a/b\n", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "max 100000"}, {}, 64, 4),
        ("3:cpu,cpuacct:/docker/1\n", V1 | {"cpu,cpuacct/cpu.cfs_quota_us": "50000\n"}, {}, 64, 1),
        ("3:cpu,cpuacct:/\n", V1 | {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, {}, 64, 64),
        (None, {}, {"LOCAL_WORLD_SIZE": "8"}, 64, 8),
        (None, {}, {"OMPI_COMM_WORLD_LOCAL_SIZE": "8"}, 8, 8),
        (None, {}, {"SLURM_NTASKS_PER_NODE": "4(x2)"}, 64, 64),
        ("0::/\n", {"cpu.max": "1600000 100000\n"}, {"LOCAL_WORLD_SIZE": "8"}, 64, 2),
    ],
)
def test_a_share_of_the_cores(tmp_path, monkeypatch, groups, files, environment, allowed, expected):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(allowed), raising=False)
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert own_cores(tmp_path, environment) == expected
