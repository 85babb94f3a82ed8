"""A harness for the native program, on a module with sanitizers: `program.py TARGET [...]`.

Each target returns the function to fuzz.
"""

import contextlib
import datetime
import decimal
import random
import sys
from pathlib import Path

import atheris
import pyarrow as pa

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT))

from tests.sanitize import load_native  # noqa: E402

with atheris.instrument_imports(include=["feedline.program"]):
    load_native(ROOT / "build" / "fuzz")
    import feedline as fl
    from feedline.program.expressions import Expression


class Steered(random.Random):
    """Draws the fuzzer's bytes, so that a small edit makes a small change, and then goes on."""

    def __init__(self, data):
        super().__init__(0)
        self.rest = iter(data)

    def getrandbits(self, count):
        return next(self.rest, super().getrandbits(8)) % 2**count

    def random(self):
        return self.getrandbits(8) / 256


def operations():
    from tests.program.references import CASES
    from tests.program.test_operations import compare_with_reference

    def compare(data):
        case = CASES[int.from_bytes(data[:2]) % len(CASES)]
        chance = Steered(data[2:])
        compare_with_reference(case, chance.random() < 0.5, chance)

    return compare


def expressions():
    columns = {
        "id": range(3),
        "x": [0.5, None, float("nan")],
        "s": ["a", "b:1", None],
        "l": [[1, -(2**63)], [], None],
        "m": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int32())),
        "u": [{"a": 1, "t": [b"\xff"]}, {}, None],
        "d": [datetime.datetime(2024, 1, 31), None, datetime.datetime(1, 1, 1)],
        "p": [decimal.Decimal("1.50"), None, decimal.Decimal(0)],
        "b": [True, False, None],
    }
    batch = pa.record_batch(columns)

    def evaluate(data):
        with contextlib.suppress(fl.Error):
            Expression(data.decode(errors="replace"))(batch).validate(full=True)

    return evaluate


if __name__ == "__main__":
    atheris.Setup(sys.argv[1:], globals()[sys.argv[1]]())
    atheris.Fuzz()
