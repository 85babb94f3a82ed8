"""A real job of several processes, beside a writer."""

import itertools
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.loader.test_distributed import finished, launch
from tests.tables.writers import WRITERS

JOB = Path(__file__).with_name("job.py")


@pytest.mark.parametrize("writer", WRITERS)
def test_three_ranks_are_killed_while_a_table_grows_and_two_go_on(tmp_path, writer):
    table, count = writer(tmp_path / "t", range(30)), 30
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(launch, table.place, tmp_path, 3, killed_at=16, job=JOB)
        while not (running.done() or (tmp_path / "started").exists()):
            time.sleep(0.05)
        for turn in itertools.takewhile(lambda _: not running.done(), range(60)):
            table.append(range(count, count := count + 50))
            if turn % 2:
                table.compact()
    assert running.result()[1][2] == -signal.SIGKILL, running.result()[1][1]
    table.append(range(count, count := count + 50))
    table.compact()
    saved = [json.loads(path.read_text()) for path in tmp_path.glob("checkpoint-*")]
    assert len(saved) == 3 and saved[0]["state"]["epoch"] > 0
    before = [id for checkpoint in saved for id in checkpoint["seen"]]
    assert sorted(before + finished(launch(table.place, tmp_path, 2, job=JOB))) == list(
        range(count)
    )
