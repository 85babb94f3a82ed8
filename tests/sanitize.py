"""Runs tests on a native module built with gcc's sanitizers: `sanitize.py address|thread`.

Further arguments are pytest's, or else `--build-only`.
"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

SANITIZERS = {"address": ("address,undefined", "libasan.so"), "thread": ("thread", "libtsan.so")}
TESTS = {
    "address": [
        *(f"sources/test_{name}.py" for name in ("csv", "damage", "decoding", "tfrecord")),
        *(f"features/test_{name}.py" for name in ("encoders", "hashes", "kinds", "sequences")),
        "sources/test_parquet_pages.py",
        "sources/test_tiles.py",
        "sources/test_writing.py::test_the_encoder_agrees_with_a_plain_one",
        *(f"tensors/test_{name}.py" for name in ("cases", "collator", "layouts", "types")),
        "loader/test_order.py",
        "loader/test_native_tasks.py",
        "loader/test_program.py",
        "program",
        "features/test_fitting.py",
        "features/test_serving.py::test_a_request_gives_the_training_batch",
        "stats/test_sketches.py",
        "library",
        "dataset/test_history.py::test_histories_are_copied_only_into_batches_and_equal_stored_lists",
        "features/test_candidates.py",
    ],
    "thread": [
        "loader/test_native_tasks.py",
        "loader/test_order.py",
        "loader/test_stopping.py::test_break",
        "loader/test_stopping.py::test_a_soak_with_early_breaks",
        "sources/test_parquet_pages.py",
        "test_buffer_pool.py",
        "library/test_library.py::test_a_c_program_gives_the_loaders_bytes_from_eight_threads",
    ],
}
FRAMEWORKS = ("jax", "ray", "tensorflow", "torch", "torchrec")


def build(folder, **settings):
    import nanobind

    cmake = Path(sys.executable).with_name("cmake")
    settings |= {"Python_EXECUTABLE": sys.executable, "nanobind_DIR": nanobind.cmake_dir()}
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run([cmake, "-B", folder, *defines], check=True)
    subprocess.run([cmake, "--build", folder, "--parallel", str(os.cpu_count())], check=True)


def restart_with(runtime):
    """Python itself is not instrumented, so the runtime must be loaded before it starts."""
    libraries = (
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in (runtime, "libstdc++.so")
    )
    os.environ.update(
        LD_PRELOAD=" ".join(libraries),
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0",
        TSAN_OPTIONS="ignore_noninstrumented_modules=1:die_after_fork=0",
    )
    os.execv(sys.executable, [sys.executable, *sys.argv])


def load_native(folder):
    """Imports feedline with the native module that was built in this folder."""
    spec = importlib.util.spec_from_file_location(
        "feedline._native", next(folder.glob("_native*.so"))
    )
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    sys.modules.update(dict.fromkeys(FRAMEWORKS))  # Their tests are skipped.
    import feedline

    feedline._native = sys.modules[spec.name]


def run_tests(folder, tests, options):
    load_native(folder)
    # A sanitizer's report would be lost with the captured output.
    return pytest.main(["-q", "--capture=sys", *(f"tests/{test}" for test in tests), *options])


if __name__ == "__main__":
    kind = sys.argv[1]
    sanitizers, runtime = SANITIZERS[kind]
    folder = Path("build", kind)
    if runtime not in os.environ.get("LD_PRELOAD", ""):
        build(
            folder, CMAKE_BUILD_TYPE="Debug", CMAKE_CXX_COMPILER="g++", FEEDLINE_SANITIZE=sanitizers
        )
        if sys.argv[2:] == ["--build-only"]:
            sys.exit()
        os.environ["FEEDLINE_SANITIZE"] = sanitizers  # For the C programs that tests compile.
        restart_with(runtime)
    if kind == "thread":
        # Importing the first crashes it, and at a fork the second takes more locks than it tracks.
        sys.modules.update(dict.fromkeys(["polars", "duckdb"]))
    sys.exit(run_tests(folder, TESTS[kind], sys.argv[2:]))
