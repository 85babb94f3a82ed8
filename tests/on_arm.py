"""Runs the kernels' tests for 64-bit Arm, under emulation on another Linux machine.

It needs Debian with `qemu-user` and `g++-aarch64-linux-gnu`, and unpacks Debian's Python for Arm.
"""

import os
import platform
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build/arm"
COMPILER, VERSION = "aarch64-linux-gnu-g++", "{}.{}".format(*sys.version_info)
TESTS = [
    *(f"sources/test_{name}.py" for name in ("tfrecord", "decoding", "tiles", "parquet_pages")),
    *(f"features/test_{name}.py" for name in ("hashes", "encoders")),
    "program/test_operations.py",
    "tensors/test_collator.py",
    "stats/test_sketches.py",
    "dataset/test_history.py::test_histories_are_copied_only_into_batches_and_equal_stored_lists",
]


def install_python():
    """apt keeps its lists and downloads in a folder of their own, so the system stays as it is."""
    state = FOLDER / "apt"
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::Cache": state}
    settings |= {"Dir::State": state, "Dir::State::status": state / "status"}
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    wanted = ["--download-only", "--no-install-recommends", f"python{VERSION}", "libstdc++6"]
    subprocess.run([*apt, "install", *wanted], check=True)
    for package in state.glob("archives/*.deb"):
        subprocess.run(["dpkg", "--extract", package, FOLDER / "system"], check=True)


def install_packages():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", f"--target={FOLDER / 'packages'}"]
    for_tests = ["pytest", "hypothesis", "google-crc32c", "duckdb", "pandas", "polars"]
    wheels = [*project["dependencies"], *for_tests]
    tags = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_26", "_2_27", "_2_28")]
    subprocess.run([*pip, "--only-binary=:all:", *tags, *wheels], check=True)
    cross = dict.fromkeys(["CC", "CXX"], COMPILER) | {"SETUPTOOLS_EXT_SUFFIX": ".so"}
    cross |= dict.fromkeys(["LDSHARED", "LDCXXSHARED"], f"{COMPILER} -shared")
    from_source = ["--no-binary=pyfarmhash", "--no-cache-dir", "pyfarmhash"]
    subprocess.run([*pip, *from_source], env=os.environ | cross, check=True)


def check_crc_instructions():
    """Without them, the tests of the fastest kernels would only run the portable ones again."""
    module = next(FOLDER.glob("native/_native*.so"))
    if b"crc32cx" not in subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", module]):
        sys.exit(f"{module} was built without the CRC instructions")


def main():
    from tests import sanitize

    if platform.machine() == "aarch64":
        return sanitize.run_tests(FOLDER / "native", TESTS, sys.argv[1:])
    if not (FOLDER / "packages").exists():
        install_python()
        install_packages()
    cross = {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": "aarch64"}
    # The headers of this Python serve, since both machines have 64 bits and one byte order.
    cross["Python_INCLUDE_DIR"] = sysconfig.get_path("include")
    sanitize.build(FOLDER / "native", CMAKE_CXX_COMPILER=COMPILER, **cross)
    check_crc_instructions()
    paths = os.pathsep.join(map(str, [ROOT / "src", FOLDER / "packages"]))
    # A usual server's processor. The default one signs pointers, which is slow to emulate.
    emulator = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", FOLDER / "system"]
    command = [
        *emulator,
        FOLDER / f"system/usr/bin/python{VERSION}",
        "-m",
        "tests.on_arm",
        *sys.argv[1:],
    ]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}).returncode


if __name__ == "__main__":
    sys.exit(main())
