"""Builds the harnesses, and runs each in turn: `run.py [--seconds 150] [TARGET ...]`."""

import argparse
import random
import subprocess
import sys
from pathlib import Path

from seeds import SEEDS

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build" / "fuzz"


def seeded_corpus(target):
    corpus = BUILD / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number in range(500):
        (corpus / f"seed-{number}").write_bytes(SEEDS[target](random.Random(number)))
    return corpus


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=", ".join(SEEDS))
    parser.add_argument("--seconds", type=int, default=150)
    arguments = parser.parse_args()
    subprocess.run(["cmake", "-S", HERE, "-B", BUILD, "-DCMAKE_CXX_COMPILER=clang++"], check=True)
    subprocess.run(["cmake", "--build", BUILD], check=True)
    for target in arguments.targets or SEEDS:
        is_native = (HERE / f"{target}.cpp").exists()
        harness = [BUILD / target] if is_native else [sys.executable, HERE / "parsers.py", target]
        options = [f"-max_total_time={arguments.seconds}", "-max_len=4096", "-timeout=20"]
        options += [f"-artifact_prefix={BUILD / target}-", "-print_final_stats=1"]
        subprocess.run([*harness, seeded_corpus(target), *options], check=True)


if __name__ == "__main__":
    main()
