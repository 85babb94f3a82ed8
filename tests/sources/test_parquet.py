"""What other programs put into Parquet files."""

import base64
import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption
import pytest
from typer.testing import CliRunner

import feedline as fl
from feedline.cli import app
from feedline.sources.parquet import page_reading

FAR = [dt.datetime(9999, 12, 31, 23, 59, 59, 999999), dt.datetime(1, 1, 1), None]
NEAR = [dt.datetime(2024, 1, 1), dt.datetime(1969, 12, 31, 23, 59, 59, 1), None]
MICROS = pa.timestamp("us")


def write_int96(path, **columns):
    table = pa.table(columns)
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)


@pytest.mark.parametrize(
    "nest",
    [
        lambda times: times,
        lambda times: pa.ListArray.from_arrays([0, 0, 3], times),
        lambda times: pa.StructArray.from_arrays([pa.array([1, 2, 3]), times], ["n", "time"]),
        lambda times: pa.MapArray.from_arrays([0, 3], ["a", "b", "c"], times),
    ],
)
def test_int96_times_far_from_1970(tmp_path, nest):
    columns = [nest(pa.array(times, MICROS)) for times in (NEAR, FAR)]
    for number, column in enumerate(columns):
        write_int96(tmp_path / f"{number}.parquet", time=column)
    assert fl.read(tmp_path).to_arrow()["time"].to_pylist() == pa.concat_arrays(columns).to_pylist()


def test_int96_times_keep_their_nanoseconds(tmp_path):
    fine = pa.array([1, -1, 2**62 + 1], pa.timestamp("ns"))
    write_int96(tmp_path / "a", fine=fine, far=pa.array(FAR, MICROS))
    table = fl.read(tmp_path).to_arrow()
    assert (table["fine"].chunk(0), table["far"].to_pylist()) == (fine, FAR)


def test_int96_times_that_no_type_holds(tmp_path):
    write_int96(tmp_path / "a", time=pa.array([1000, 1], pa.timestamp("ns")))
    write_int96(tmp_path / "b", time=pa.array(FAR, MICROS))
    with pytest.raises(fl.DataError) as caught:
        fl.read(tmp_path).to_arrow()
    assert (caught.value.path, caught.value.record) == (str(tmp_path / "a"), 1)
    with pytest.raises(fl.DataError) as caught:
        fl.read(tmp_path / "b", schema=pa.schema({"time": pa.timestamp("ns")})).to_arrow()
    assert (caught.value.feature, caught.value.record) == ("time", 0)


class Keys(encryption.KmsClient):
    def wrap_key(self, key, name):
        return base64.b64encode(key)

    def unwrap_key(self, wrapped, name):
        return base64.b64decode(wrapped)


def test_the_columns_beside_an_encrypted_one(tmp_path):
    keys = {"footer_key": "f", "column_keys": {"c": ["email"]}, "plaintext_footer": True}
    properties = encryption.CryptoFactory(lambda _: Keys()).file_encryption_properties(
        encryption.KmsConnectionConfig(), encryption.EncryptionConfiguration(**keys)
    )
    table = pa.table({"x": [1, 2, 3], "email": list("abc")})
    pq.write_table(table, tmp_path / "a", encryption_properties=properties)
    assert fl.read(tmp_path, columns=["x"]).to_arrow().to_pydict() == {"x": [1, 2, 3]}
    with pytest.raises(fl.DataError, match=r"'email'.*encrypted.*columns="):
        fl.read(tmp_path).to_arrow()


def test_a_histogram_of_the_wrong_length(tmp_path, monkeypatch):
    """Asking pyarrow for such a column's metadata aborts the process."""
    lists = [[i] * (i % 4) for i in range(40)]
    pq.write_table(pa.table({"l": lists}), path := tmp_path / "a")
    content = bytearray(path.read_bytes())
    content[content.rindex(b"\x3c\x29\x26") + 2] ^= 0x40
    path.write_bytes(content)
    assert fl.read(path).to_arrow()["l"].to_pylist() == lists
    monkeypatch.setattr(page_reading, "_opened", lambda *_: None)  # Leaves all to Arrow's reader.
    with pytest.raises(fl.DataError, match="damaged"):
        fl.read(path).to_arrow()


def test_an_unknown_time_zone(tmp_path):
    times = pa.array([0, 0], pa.timestamp("ms", "Mars/Olympus"))
    pq.write_table(pa.table({"time": times, "times": [[times[0].value]] * 2}), tmp_path / "a")
    data = fl.read(tmp_path)
    assert data.to_arrow()["time"].chunk(0).equals(times)
    assert "1970-01-01 00:00:00.000Z" in CliRunner().invoke(app, ["head", str(tmp_path)]).output
    with pytest.raises(fl.SpecError, match=r"several rows for .*1970"):
        data.join(data.to_arrow(), "time")
    with pytest.raises(fl.DataError, match="Mars/Olympus"):
        data.redact("time").to_arrow()
    with pytest.raises(fl.DataError, match="Mars/Olympus"):
        fl.statistics(data, slices=["time"])


def test_text_that_is_not_utf8(tmp_path):
    texts = [b"fine", b"\xff", b"\xff"]
    pq.write_table(pa.table({"text": pa.array(texts).view(pa.string())}), tmp_path / "a")
    data = fl.read(tmp_path / "a")
    assert next(iter(fl.Loader(data, 3))).text.tolist() == texts
    assert '"base64": "/w=="' in CliRunner().invoke(app, ["head", str(tmp_path), "--json"]).output
    with pytest.raises(fl.SpecError, match=r"several rows for .*xff"):
        data.join(data.to_arrow(), "text")
    with pytest.raises(fl.DataError, match="UTF-8") as caught:
        data.write(tmp_path / "b", format="ipc")
    assert (caught.value.feature, caught.value.record) == ("text", 1)
    as_bytes = fl.read(tmp_path, schema=pa.schema({"text": pa.binary()})).to_arrow()
    assert as_bytes["text"].to_pylist() == texts


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_uuids_and_json_with_and_without_arrows_own_types(tmp_path, names):
    plain = pa.table({"u": pa.array([b"u" * 16], pa.binary(16)), "j": ["{}"]})
    marked = plain.cast(pa.schema({"u": pa.uuid(), "j": pa.json_()}))
    for name, table in zip(names, (plain, marked), strict=True):
        lists = pa.ListArray.from_arrays([0, 1], table["u"].chunk(0))
        pq.write_table(table.append_column("us", lists), tmp_path / name)
    row = {"u": b"u" * 16, "j": "{}", "us": [b"u" * 16]}
    assert fl.read(tmp_path).to_arrow().to_pylist() == [row, row]
