"""Real jobs of several processes on loopback."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.files import write_ids

JOB = Path(__file__).with_name("job.py")
WANTED = [id for id in range(700) if id % 5 > 0 and (id < 300 or id % 2 == 0)]


def launch(first, folder, world, killed_at=-1, job=JOB):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    job = [sys.executable, job, first, folder, port]
    ranks = [
        subprocess.Popen(
            list(map(str, [*job, rank, world, killed_at])), stdout=-1, stderr=-1, text=True
        )
        for rank in range(world)
    ]
    try:
        return [(*rank.communicate(timeout=180), rank.returncode) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()


def finished(results):
    assert [status for _, _, status in results] == [0] * len(results), results
    logs = [json.loads(out.splitlines()[-1]) for out, _, _ in results]
    assert len({log["steps"] for log in logs}) == 1
    return [id for log in logs for id in log["seen"]]


def test_three_torch_ranks_are_killed_and_two_go_on(tmp_path):
    pytest.importorskip("torch")
    write_ids(tmp_path / "data", [400, 0, 30, 270], "gzip")
    killed = launch("torch", tmp_path, 3, killed_at=7)
    assert all(status for _, _, status in killed)
    assert "other ranks can't be reached" in killed[0][1]
    before = [
        id for path in tmp_path.glob("checkpoint-*") for id in json.loads(path.read_text())["seen"]
    ]
    assert len(before) == 3 * 5 * 8
    assert sorted(before + finished(launch("torch", tmp_path, 2))) == WANTED


def test_two_jax_processes(tmp_path):
    pytest.importorskip("jax")
    write_ids(tmp_path / "data", [400, 300], "parquet")
    assert sorted(finished(launch("jax", tmp_path, 2))) == WANTED
