"""`query`, `load` and their results."""

from datetime import UTC, date, datetime, timedelta, timezone

import duckdb
import numpy
import pandas
import polars
import pyarrow
import pyarrow.feather
import pytest
import windrow_promql as windrow
from conformance import FIXTURES
from conftest import START

RATE = "sum(rate(m_total[1m]))"
TIMES = {"start": "2025-01-01T00:05:00Z", "end": "2025-01-01T00:10:00Z", "step": "5m"}

pytestmark = pytest.mark.filterwarnings("error::windrow_promql.WindrowWarning")


def values(result):
    return result.to_arrow()["value"].to_pylist()


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.take(numpy.random.default_rng(1).permutation(len(table))),
        lambda table: table.to_reader(max_chunksize=7),
        lambda table: polars.DataFrame(table),
        lambda table: polars.DataFrame(table).cast({"job": polars.Categorical, "value": polars.Int32}),
        lambda table: polars.DataFrame(table).with_columns(nothing=None),
        lambda table: polars.DataFrame(table).group_by("__name__", "job").agg("timestamp", "value"),
        lambda table: polars.DataFrame(table).with_columns(nothing=polars.lit(None, polars.Categorical)),
        lambda table: table.to_pandas(),
        lambda table: table.to_pandas().sample(frac=1, random_state=1),
        lambda table: table.to_pandas().set_index("timestamp").rename_axis(None),
        lambda table: duckdb.from_arrow(table),
        windrow.load,
    ],
)
def test_every_kind_of_table(table, convert):
    assert values(windrow.query(RATE, convert(table), **TIMES)) == [3, 3]


def test_sorted_samples_are_not_copied():
    floats = numpy.ones(10_000)
    table = pyarrow.table({"timestamp": numpy.arange(10_000).astype("datetime64[ms]"), "m": floats})
    dataset = windrow.load(table)
    floats[-1] = 2
    assert values(dataset.query("m", time=10)) == [2]


@pytest.mark.parametrize(
    ("start", "step"),
    [
        (datetime(2025, 1, 1, 0, 5), timedelta(minutes=5)),
        (datetime(2025, 1, 1, 1, 5, 0, 999, timezone(timedelta(hours=1))), 300),
        (pandas.Timestamp("2025-01-01 00:05", tz="UTC"), pandas.Timedelta("5min")),
        (numpy.datetime64("2025-01-01T00:05", "ns"), numpy.timedelta64(5, "m")),
        ("2025-01-01 00:05:00", "5m"),
        (1735689900.0004, numpy.float64(300)),
    ],
)
def test_every_kind_of_time(table, start, step):
    times = windrow.query(RATE, table, start=start, step=step).to_arrow()["timestamp"].to_pylist()
    assert times == [START + timedelta(minutes=5), START + timedelta(minutes=10)]


def test_a_date_and_a_time_before_now(table):
    assert values(windrow.query("time()", table, time=date(2025, 1, 1))) == [START.timestamp()]
    (time,) = values(windrow.query("time()", table, time=timedelta(days=1)))
    assert abs(time - (datetime.now(UTC) - timedelta(days=1)).timestamp()) < 3600


def test_an_end_finer_than_milliseconds_keeps_its_sample():
    times = pandas.to_datetime([1_000_000_500, 2_000_000_500], unit="ns")
    frame = pandas.DataFrame({"timestamp": times, "m": [1.0, 2.0]})
    assert windrow.load(frame, start=times[0], end=times[1]).samples == 2
    assert values(windrow.query("m", frame, time=times[1])) == [2]


def test_categories_of_polars_keep_their_names(table):
    polars.Series(["unrelated", "db"], dtype=polars.Categorical)
    frame = polars.DataFrame(table).cast({"job": polars.Categorical, "__name__": polars.Categorical})
    assert values(windrow.query('m_total{job="db"}', frame[5:], **TIMES)) == [600, 1200]


def test_load_refuses_what_it_cannot_mean(table):
    for arguments in ({"match": "m_total > 1"}, {"start": 2, "end": 1}, {"start": START.timestamp() * 1000}):
        with pytest.raises(windrow.WindrowError):
            windrow.load(table, **arguments)
    with pytest.warns(windrow.WindrowNote, match="empty"):
        windrow.load(table, match="other")


def test_the_forms_of_a_result(table):
    result = windrow.query("rate(m_total[1m])", table, **TIMES)
    assert len(result) == 2 and "2 series at 2 times" in repr(result)
    assert result.to_arrow().column_names == ["job", "timestamp", "value"]
    assert result.to_polars()["job"].to_list() == list(result.to_pandas()["job"]) == ["api", "api", "db", "db"]
    assert duckdb.sql("SELECT sum(value) FROM result").fetchall()[0] == (6,)
    assert result._repr_svg_().startswith("<svg") and "api" in result._repr_svg_()


def test_instant_queries_keep_their_order_and_may_give_raw_samples(table):
    result = windrow.query("sort_desc(m_total)", table, time=TIMES["start"])
    assert values(result) == [600, 300] and result._repr_svg_() is None and "600" in repr(result)
    assert values(windrow.query('m_total{job="api"}[20s]', table, time=TIMES["start"])) == [290, 300]


def test_labels_stay_text_in_a_chart(table):
    result = windrow.query('label_replace(m_total, "x", "<script>", "", "")', table, **TIMES)
    assert "&lt;script&gt;" in result.to_svg() and "<script>" not in result.to_svg()


def test_a_dataset_keeps_only_what_was_asked_for_and_outlives_its_file(table, tmp_path):
    path = tmp_path / "m.arrow"
    pyarrow.feather.write_feather(table, path, compression="uncompressed")
    dataset = windrow.load([path], match='{job="db"}', start=TIMES["start"])
    path.write_bytes(b"")
    assert (len(dataset), dataset.samples) == (1, 31)
    assert dataset.span == (START + timedelta(minutes=5), START + timedelta(minutes=10))
    assert values(dataset.query("count_over_time(m_total[1h])", time=TIMES["end"])) == [31]


@pytest.mark.filterwarnings("ignore::windrow_promql.WindrowNote")
def test_blocks():
    assert max(values(windrow.query('count({__name__=~".+"})', FIXTURES / "tsdb/floats/data"))) > 0


def test_options_of_reading():
    frame = polars.DataFrame({"at": ["01/02/2025 01:00"] * 2, "code": [200, 500], "load": [1.0, 2.0]})
    with pytest.raises(windrow.InputError, match="the option date_order"):
        windrow.query("load", frame)
    options = {"date_order": "dmy", "time_zone": "Europe/Berlin", "label_columns": ["code"]}
    assert values(windrow.query('load{code="500"}', frame, time="2025-02-01", **options)) == [2]


def test_warnings_are_pythons_and_point_at_the_caller(table):
    with pytest.warns(windrow.WindrowWarning, match="quantile") as caught:
        result = windrow.query("quantile(2, m_total)", table, **TIMES)
    assert caught[0].filename == __file__ and result.warnings == [str(caught[0].message)]
    with pytest.warns(windrow.WindrowNote, match="m_total"):
        assert windrow.query("m_totl", table, **TIMES).to_polars().is_empty()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"expression": "sum("}, windrow.QueryError, "."),
        ({"start": "noon"}, windrow.QueryError, "the start must be"),
        ({"start": float("nan")}, windrow.QueryError, "start"),
        ({"step": timedelta(microseconds=1)}, windrow.QueryError, "the step must be"),
        ({"step": 0}, windrow.QueryError, "positive"),
        ({"time": 0, "step": 1}, windrow.QueryError, "not both"),
        ({"dialect": "sql"}, windrow.QueryError, "one of 'promql', 'metricsql'"),
        ({"expression": "m_total + on () m_total"}, windrow.EvaluationError, "."),
        ({"expression": "m_total", "memory": 1}, windrow.LimitError, "the option memory"),
        ({"data": "nowhere"}, FileNotFoundError, "nowhere"),
        ({"data": pyarrow.table({"x": ["a"]})}, windrow.InputError, "the option time_column"),
        ({"data": polars.LazyFrame()}, TypeError, "collect"),
        ({"data": []}, TypeError, "expected a path"),
        ({"time": pandas.NaT}, (TypeError, windrow.QueryError), "time"),
        ({"colour": 1}, TypeError, "colour"),
        ({"end": True}, TypeError, "end"),
    ],
)
def test_errors_have_types(table, arguments, error, message):
    with pytest.raises(error, match=message):
        windrow.query(**{"expression": RATE, "data": table, **arguments})


def test_a_stream_that_fails_gives_no_result(table):
    def batches():
        yield from table.to_batches()
        raise RuntimeError("the cursor broke")

    with pytest.raises(windrow.InputError, match="the cursor broke"):
        windrow.query(RATE, pyarrow.RecordBatchReader.from_batches(table.schema, batches()))
