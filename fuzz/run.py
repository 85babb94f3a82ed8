"""Builds the harnesses, and runs each in turn: `run.py [--seconds 150] [TARGET ...]`."""

import argparse
import os
import random
import subprocess
import sys
from pathlib import Path

import atheris
import nanobind
from seeds import SEEDS

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build" / "fuzz"


def seeded_corpus(target):
    corpus = BUILD / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number in range(500):
        (corpus / f"seed-{number}").write_bytes(SEEDS[target](random.Random(number)))
    return corpus


def build():
    settings = {
        "CMAKE_CXX_COMPILER": "clang++",
        "Python_EXECUTABLE": sys.executable,
        "nanobind_DIR": nanobind.cmake_dir(),
    }
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", HERE, "-B", BUILD, *defines], check=True)
    subprocess.run(["cmake", "--build", BUILD, "--parallel", str(os.cpu_count())], check=True)


def harness(target):
    if (HERE / f"{target}.cpp").exists():
        return [BUILD / target]
    if target not in ("operations", "expressions"):
        return [sys.executable, HERE / "parsers.py", target]
    runtime = f"LD_PRELOAD={atheris.path()}/asan_with_fuzzer.so libstdc++.so.6"
    options = "ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1"
    return ["env", runtime, options, sys.executable, HERE / "program.py", target]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=", ".join(SEEDS))
    parser.add_argument("--seconds", type=int, default=150)
    arguments = parser.parse_args()
    build()
    for target in arguments.targets or SEEDS:
        options = [f"-max_total_time={arguments.seconds}", "-max_len=4096", "-timeout=20"]
        options += [f"-artifact_prefix={BUILD / target}-", "-print_final_stats=1"]
        subprocess.run([*harness(target), seeded_corpus(target), *options], check=True)


if __name__ == "__main__":
    main()
