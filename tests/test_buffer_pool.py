"""The native pool of buffers is shared by all threads, and survives a fork."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from feedline import _native


def churn():
    """Takes and gives back many buffers without the GIL: several for each column."""
    decoder = _native.ExampleDecoder([(str(key), 1, 1) for key in range(2000)], False, False)
    records = (np.zeros(0, np.uint8), np.zeros(1, np.int64), np.zeros(1, np.int64))
    return lambda: decoder.decode(records, False)


def test_threads_never_share_a_buffer():
    def shuffled(seed):
        return _native.permutation(1000 + seed % 7, seed)

    expected = [shuffled(seed).tobytes() for seed in range(2000)]
    with ThreadPoolExecutor(4) as threads:
        assert [order.tobytes() for order in threads.map(shuffled, range(2000))] == expected


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_other_threads_use_the_pool():
    work, done = churn(), threading.Event()

    def keep_working():
        while not done.is_set():
            work()

    threads = [threading.Thread(target=keep_working) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(40):
            if not (child := os.fork()):
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(30)
                _native.permutation(10, 0)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        for thread in threads:
            thread.join()
