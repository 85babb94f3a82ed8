import zipfile

import pytest

import feedline as fl
from tests.files import flip, write_zip

TEXT = "id,name\n" + "".join(f"{id},name {id}\n" for id in range(30_000))
LITTER = {"data/": "", "__MACOSX/data/._a.csv": b"\0\5", "data/.DS_Store": b"\0"}


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_the_one_file_is_read(tmp_path, method):
    path = write_zip(tmp_path / "archive", LITTER | {"./data/a.csv": TEXT}, method)
    assert fl.read(path).to_arrow()["id"].to_pylist() == list(range(30_000))


def test_another_encoding(tmp_path):
    path = write_zip(tmp_path / "a.zip", {"a.csv": "id;name\n1;Å\n".encode("utf-16")})
    data = fl.read(path, csv={"encoding": "utf-16"})
    assert data.to_arrow().to_pylist() == [{"id": 1, "name": "Å"}]


def encrypted(path):
    content = bytearray(write_zip(path, {"a.csv": TEXT}).read_bytes())
    content[6] = content[content.rindex(b"PK\1\2") + 8] = 1
    path.write_bytes(content)


def cut(size):
    return lambda path: path.write_bytes(write_zip(path, {"a.csv": TEXT}).read_bytes()[:size])


REFUSED = {
    r"2 files \('a.csv', 'b.csv'\).*Unpack": lambda p: write_zip(p, {"a.csv": TEXT, "b.csv": TEXT}),
    "0 files": lambda path: write_zip(path, LITTER),
    "encrypted.*password": encrypted,
    "another method": lambda path: write_zip(path, {"a.csv": TEXT}, zipfile.ZIP_BZIP2),
    "cut short": cut(-30),
    "damaged or cut short": cut(10),
}


@pytest.mark.parametrize("name", ["a.zip", "a.csv.zip"])
@pytest.mark.parametrize("reason", REFUSED)
def test_an_archive_that_can_t_be_read(tmp_path, reason, name):
    REFUSED[reason](tmp_path / name)
    for format in (None, "csv", "jsonl"):
        with pytest.raises(fl.DataError, match=f"{name}.*{reason}"):
            fl.read(tmp_path / name, format=format).to_arrow()


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_changed_digit_fails_the_checksum(tmp_path, shuffle):
    path = write_zip(tmp_path / "a.zip", {"a.csv": TEXT}, zipfile.ZIP_STORED)
    flip(path, path.read_bytes().index(b"name 777"))
    with pytest.raises(fl.DataError, match=r"damaged.*CRC"):
        list(fl.Loader(fl.read(path), 1000, backend="arrow", shuffle=shuffle))
