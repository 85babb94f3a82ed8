import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from tests.cli import run


def write_day(path, seed, shift=0.0):
    random = np.random.default_rng(seed)
    country = random.choice(["NO", "SE", "[b]\x1b[0m"], 3000, p=[0.1, 0.8, 0.1])
    price = random.normal(10, 1, 3000) + shift * (country == "NO")
    shop = random.integers(0, 5, 3000)
    pq.write_table(pa.table({"country": country, "price": price, "shop": shop}), path)
    return path


@pytest.fixture
def week(tmp_path):
    days = [tmp_path / f"{day}.json" for day in range(2)]
    for seed, day in enumerate(days):
        assert not run(
            "stats", write_day(tmp_path / "day", seed), "--slice", "country", "-o", day
        ).status
    return run(
        "stats", *days, "-o", tmp_path / "week.json", "--infer-schema", tmp_path / "schema.json"
    )


def test_stats_merges_days_into_a_table(week, tmp_path):
    assert (week.status, week.err) == (0, "")
    assert week.out.startswith("6,000 rows")
    mean = fl.Statistics.load(tmp_path / "week.json")["price"].mean
    assert f"price FLOAT 0 {mean:.5g}" in " ".join(week.out.split())
    assert "country_[b]\\x1b[0m" in week.out
    assert (
        "exists"
        in run("stats", tmp_path / "week.json", "--infer-schema", tmp_path / "schema.json").err
    )
    assert "can't be sliced" in run("stats", tmp_path / "week.json", "--slice", "shop").err


@pytest.mark.usefixtures("week")
def test_validate_slices_as_the_baseline_did_and_fails_on_anomalies(tmp_path):
    against = ("--schema", tmp_path / "schema.json", "--baseline", tmp_path / "week.json")
    assert run("validate", write_day(tmp_path / "day", 7), *against) == (0, "No anomalies.\n", "")
    status, out, _ = run(
        "validate", write_day(tmp_path / "day", 7, 1.0), *against, "--html", tmp_path / "r.html"
    )
    assert status == 1
    assert out.startswith("'price' in slice 'country_NO'")
    assert "country_NO" in (tmp_path / "r.html").read_text()
    assert run("validate", tmp_path / "day", *against[2:]).status == 1
    assert "nothing to check" in run("validate", tmp_path / "day").err


@pytest.mark.usefixtures("week")
def test_a_schema_that_marks_integers_as_categories(tmp_path):
    schema = fl.Schema.load(tmp_path / "schema.json")
    schema.update("shop", int_domain={"max": 4, "is_categorical": True}).save(
        tmp_path / "schema.json"
    )
    against = ("--schema", tmp_path / "schema.json", "--baseline", tmp_path / "week.json")
    result = run(
        "validate", write_day(tmp_path / "day", 7), *against, "-o", tmp_path / "today.json"
    )
    assert result == (0, "No anomalies.\n", "")
    assert "same schema" in run("stats", tmp_path / "week.json", tmp_path / "today.json").err


@pytest.mark.parametrize("suffix", [".pb", ".binpb", ".pbtxt", ".txtpb"])
def test_statistics_are_known_by_every_suffix_that_saves_them(tmp_path, suffix):
    saved = tmp_path / f"s{suffix}"
    assert run("stats", write_day(tmp_path / "day", 0), "-o", saved).status == 0
    assert run("stats", saved).out.startswith("3,000 rows")


def test_a_corrupt_statistics_file(tmp_path):
    (tmp_path / "s.json").write_text('{"format": "feedline.statis')
    status, _, err = run("stats", tmp_path / "s.json")
    assert (status, err.count("\n")) == (1, 1)


def test_a_day_is_checked_against_earlier_partitions(tmp_path):
    for day in 1, 2, 3:
        fl.from_arrow({"x": list(range(100))}).write(tmp_path / f"day={day}", format="parquet")
    week, schema = tmp_path / "week.json", tmp_path / "schema.json"
    saving = ["--output", week, "--infer-schema", schema]
    assert run("stats", tmp_path / "day=[12]", "--no-partitions", *saving).status == 0
    assert run("validate", tmp_path / "day=3", "--schema", schema, "--baseline", week).status == 0


def test_several_baselines_are_days_and_dates_look_like_dates(tmp_path):
    def saved(day, *options, rows=2000, unit=1):
        random = np.random.default_rng(day)
        y = random.integers(0, 2, rows)
        columns = {
            "ts": 1_767_571_200 + 86_400 * day + np.linspace(0, 86_399, rows).astype(int),
            "price": unit * (10 + y + random.random(rows)),
            "y": y,
        }
        pq.write_table(pa.table(columns), tmp_path / "day")
        return run("stats", tmp_path / "day", "-o", tmp_path / f"{day}.json", *options).out

    table = " ".join(saved(0, "--label", "y").split())
    assert "ts INT 0 2026-01-05 00:00:00 2026-01-05 1" in table
    assert "2026-01-05 23:59:59 2,000 0.0" in table
    for day in 1, 2:
        saved(day, "--label", "y")
    against = [part for day in range(3) for part in ("--baseline", tmp_path / f"{day}.json")]
    saved(3)
    assert run("validate", tmp_path / "day", *against) == (0, "No anomalies.\n", "")
    saved(3, rows=500, unit=100)
    out = run("validate", tmp_path / "day", *against, "--html", tmp_path / "r.html").out
    assert out.startswith("'price': the median went from 1")
    assert "the data: the number of rows went from 2,000 to 500" in out
    assert '<dt>min</dt><dd class="s0">2026-01-08 00:00:00' in (tmp_path / "r.html").read_text()
    quiet = ["--ignore", "price", "--ignore-volume"]
    assert run("validate", tmp_path / "day", *against, *quiet).status == 0
    assert run("validate", tmp_path / "day", *against, "--threshold", "1").status == 0
