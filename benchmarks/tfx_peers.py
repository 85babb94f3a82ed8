"""Times tfx_bsl's decoder or TFDV on plain TFRecord files of Examples.

Run it with the interpreter of an environment made from tfx-requirements.txt:

    python tfx_peers.py decode|statistics FILE...

It prints {"rows": ..., "seconds": ...} for the best pass.
"""

import argparse
import json
import os
import struct
import sys
import time

BATCH_SIZE = 4096


def read_records(path):
    with open(path, "rb") as file:
        while header := file.read(12):
            yield file.read(struct.unpack_from("<Q", header)[0])
            file.read(4)


def decode(paths):
    """Only decoding is timed: the records are in memory, and their checksums go unchecked."""
    from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

    records = [record for path in paths for record in read_records(path)]
    batches = [records[start : start + BATCH_SIZE] for start in range(0, len(records), BATCH_SIZE)]
    decoder = ExamplesToRecordBatchDecoder()
    return lambda: sum(decoder.DecodeBatch(batch).num_rows for batch in batches)


def statistics(paths):
    """From files to statistics, with TFDV's default options and Beam's one-process runner."""
    import tempfile

    import tensorflow_data_validation as tfdv

    def run():
        # TFDV takes one pattern, not a list of files.
        with tempfile.TemporaryDirectory() as folder:
            for number, path in enumerate(paths):
                os.symlink(os.path.abspath(path), os.path.join(folder, f"part-{number}"))
            result = tfdv.generate_statistics_from_tfrecord(
                os.path.join(folder, "part-*"), output_path=os.path.join(folder, "statistics")
            )
        return result.datasets[0].num_examples

    return run


def main():
    works = {"decode": decode, "statistics": statistics}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", choices=works)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--passes", type=int, default=3)
    arguments = parser.parse_args()
    os.environ.update(NO_GCE_CHECK="true", TF_CPP_MIN_LOG_LEVEL="3")
    run = works[arguments.work](arguments.files)
    seconds = []
    for _ in range(arguments.passes):
        start = time.perf_counter()
        rows = run()
        seconds.append(time.perf_counter() - start)
    json.dump({"rows": rows, "seconds": min(seconds)}, sys.stdout)
    print()


if __name__ == "__main__":
    main()
