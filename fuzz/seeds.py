"""Inputs for the harnesses to start from. harness.h says how the native ones are parted."""

import random
import struct
from collections.abc import Callable

import google_crc32c

from feedline.expressions.functions import FUNCTIONS, METHODS

Seed = Callable[[random.Random], bytes]
PARTING = b"\xfe\xfe"


def varint(number: int) -> bytes:
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(rng: random.Random, kind: str, count: int) -> bytes:
    if kind == "b":
        return field(1, b"".join(field(1, b"x" * rng.choice([0, 3, 17])) for _ in range(count)))
    if kind == "f":
        return field(2, field(1, rng.randbytes(4 * count)))
    numbers = (rng.getrandbits(rng.choice([3, 20, 56, 64])) for _ in range(count))
    return field(3, field(1, b"".join(map(varint, numbers)))) if kind == "i" else b""


def example(rng: random.Random) -> bytes:
    maps = {1: b"", 2: b""}
    for _ in range(rng.randrange(6)):
        kind, depth = rng.choice("nbfi"), rng.randrange(3)
        key = f"{kind}{depth}" if rng.random() < 0.9 else "a key of more than sixteen bytes"
        value = feature(rng, kind, rng.choice([0, 1, 2, 30]) if depth else 1)
        if depth == 2:
            value = field(1, value) * rng.randrange(4)
        maps[1 + (depth == 2)] += field(1, field(1, key.encode()) + field(2, value))
    return b"".join(field(number, entries) for number, entries in maps.items() if entries)


def frame(payload: bytes) -> bytes:
    def checked(data: bytes) -> bytes:
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    return checked(struct.pack("<Q", len(payload))) + checked(payload)


def ranking_list(rng: random.Random) -> bytes:
    return field(1, example(rng)) + field(2, example(rng)) + field(1, example(rng))


def csv_row(rng: random.Random) -> bytes:
    fields = [b"", b"-12", b"007", b"260.0", b"NA", b" a b ", b'"a,""b""\n"', b"9" * 19]
    return b",".join(rng.choices(fields, k=5)) + rng.choice([b"\n", b"\r\n", b"\n\n"])


def text_map(rng: random.Random) -> bytes:
    return b",".join(b"%d:%d" % divmod(rng.randrange(100), 10) for _ in range(rng.choice([2, 40])))


def expression(rng: random.Random, depth: int = 2) -> str:
    if not depth:
        return rng.choice([*"xslmudpb012", "id", "None", "'k'", "'2024-01-31'", "1e308", "(1, 2)"])
    forms = [f"{{}} {sign} {{}}" for sign in ("+", "-", "*", "/", "//", "%", "**", "&", "==", "<")]
    forms += ["{} in {}", "{} and {}", "not {}", "-{}", "{} if {} else {}", "{}[{}]", "({}).t"]
    arguments = ", ".join(["{}"] * rng.choice([0, 0, 1, 1, 2]))
    forms += [f"{rng.choice(list(FUNCTIONS))}({{}}, {arguments})"] * 12
    forms += [f"({{}}).{rng.choice(list(METHODS))}({arguments})"] * 4
    operands = (expression(rng, rng.randrange(depth)) for _ in range(3))
    return f"({rng.choice(forms).format(*operands)})"


def several(seed: Seed, *, choices: int = 0, parting: bytes = PARTING) -> Seed:
    return lambda rng: (
        rng.randbytes(choices) + parting.join(seed(rng) for _ in range(rng.randint(1, 4)))
    )


SEEDS: dict[str, Seed] = {
    "frames": several(lambda rng: frame(example(rng)), parting=b""),
    # Some have enough records to fill a word of validity bits, and to make the decoder reserve.
    "examples": lambda rng: several(example, choices=1, parting=PARTING * rng.choice([1, 1, 64]))(
        rng
    ),
    "lists": several(ranking_list),
    "csv": several(csv_row, choices=2, parting=b""),
    "texts": several(text_map, choices=1),
    "expressions": lambda rng: expression(rng).encode(),
} | dict.fromkeys(
    # These take their input as a list of edits to a sound document.
    ["state", "index", "features", "statistics", "schema", "pipeline"],
    lambda rng: rng.randbytes(rng.randint(4, 16)),
)
