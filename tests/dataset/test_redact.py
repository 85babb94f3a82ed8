import hashlib
import hmac

import pyarrow as pa
import pytest

import feedline as fl

ABC, EMPTY = "900150983cd24fb0d6963f7d28e17f72", "d41d8cd98f00b204e9800998ecf8427e"


def redacted(column, **options):
    return fl.from_arrow({"x": column}).redact("x", **options).to_arrow()["x"].to_pylist()


def test_digests_keep_nulls_lists_and_order():
    data = fl.from_arrow({"a": [1, 2, 3], "x": ["abc", "", None], "z": [4, 5, 6]})
    found = data.redact(["x"], algorithm="MD5").to_arrow()
    assert list(found.to_pydict().items()) == [
        ("a", [1, 2, 3]),
        ("x", [ABC, EMPTY, None]),
        ("z", [4, 5, 6]),
    ]
    nested = [[["abc", None], []], None, [None]]
    assert redacted(nested, algorithm="md5") == [[[ABC, None], []], None, [None]]
    assert redacted(pa.nulls(1)) == [None]


@pytest.mark.parametrize("algorithm", ["md5", "sha256", "sha512"])
def test_bytes_numbers_and_keys(algorithm):
    for column, data in [
        (["é"], "é".encode()),
        ([b"\xff"], b"\xff"),
        ([-42], b"-42"),
        (pa.array(["a"]).dictionary_encode(), b"a"),
    ]:
        assert redacted(column, algorithm=algorithm) == [hashlib.new(algorithm, data).hexdigest()]
        keyed = redacted(column, algorithm=algorithm, key="secret")
        assert keyed == [hmac.new(b"secret", data, algorithm).hexdigest()]


def test_a_slip_in_a_name_is_an_error_even_if_that_column_is_not_read():
    data = fl.from_arrow({"email": ["a"], "n": [1]})
    for slipped in data.redact("emial"), data.redact("emial").select("email"):
        with pytest.raises(fl.SpecError, match="'emial'"):
            slipped.to_arrow()
    assert data.redact("email").select("n").to_arrow().to_pydict() == {"n": [1]}


def test_bad_arguments():
    for options in {"algorithm": "sha1"}, {"key": ""}:
        with pytest.raises(fl.SpecError):
            redacted(["a"], **options)
    with pytest.raises(fl.SpecError, match="struct"):
        redacted([{"name": "a"}])


def test_the_key_is_not_in_a_saved_state():
    data = fl.from_arrow({"x": ["a"]}).redact("x", key="secret")
    assert "secret" not in repr([data, data._branches, fl.Loader(data, 1).state_dict()])
