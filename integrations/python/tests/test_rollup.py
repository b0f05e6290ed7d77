"""`rollup`."""

import numpy
import pandas
import polars
import pyarrow
import pytest
import windrow_promql as windrow

MS = numpy.arange(0, 600_001, 10_000)
VALUES = MS / 1000


@pytest.mark.parametrize(
    ("timestamps", "values"),
    [
        (MS, VALUES),
        (MS[::-1], VALUES[::-1]),
        (list(map(int, MS)), VALUES.astype(numpy.int32)),
        (MS.astype(">i8"), VALUES.astype(">f8")),
        (pandas.Series(pandas.to_datetime(MS, unit="ms", utc=True)).dt.tz_convert("Asia/Tokyo"), pandas.Series(VALUES)),
        *[(MS.astype("datetime64[ms]").astype(f"datetime64[{unit}]"), VALUES) for unit in ("s", "ms", "us", "ns")],
    ],
)
def test_every_kind_of_array(timestamps, values):
    points = windrow.rollup("rate", timestamps, values, window="1m", step=300)
    assert points.timestamps.astype(numpy.int64).tolist() == [0, 300_000, 600_000]
    assert points.present.tolist() == [False, True, True]
    numpy.testing.assert_equal(points.values, [numpy.nan, 1, 1])


def test_masked_values_and_nat_are_no_samples_but_nan_is_one():
    timestamps = numpy.array([1, 2, "NaT", 4], "datetime64[s]")
    values = numpy.ma.array([numpy.nan, 1, 1, 1], mask=[0, 1, 0, 0])
    assert windrow.rollup("count_over_time", timestamps, values, window=10, start=4).values.tolist() == [2]


@pytest.mark.parametrize(
    ("dialect", "function", "args"), [("promql", "quantile_over_time", [0.9]), ("metricsql", "increase", [])]
)
def test_it_agrees_with_a_query(dialect, function, args):
    values = numpy.random.default_rng(1).random(len(MS))
    times = {"start": 120, "end": 600, "step": 45, "dialect": dialect}
    table = pyarrow.table({"timestamp": MS.astype("datetime64[ms]"), "m": values})
    result = windrow.query(f"{function}({''.join(f'{arg}, ' for arg in args)}m[2m] offset 1m)", table, **times)
    points = windrow.rollup(function, MS, values, window="2m offset 1m", args=args, **times)
    assert points.values.tolist() == result.to_arrow()["value"].to_pylist()


@pytest.mark.parametrize("column", [polars.Series, pyarrow.array, pandas.Series])
def test_nulls_are_no_samples(column):
    assert windrow.rollup("sum_over_time", [1, 2, 3], column([1.0, None, 2.0]), window=1, start=1).values.tolist() == [
        3
    ]


def test_integers_that_look_like_seconds_get_a_warning():
    with pytest.warns(windrow.WindrowWarning, match="1970"):
        windrow.rollup("rate", MS + 1_735_689_600, VALUES, window="1m")


def test_bad_arguments():
    with pytest.raises(windrow.QueryError, match="unknown rollup"):
        windrow.rollup("rat", MS, VALUES, window="1m")
    with pytest.raises(windrow.QueryError, match="several outputs"):
        windrow.rollup("rollup", MS, VALUES, window="1m", dialect="metricsql")
    with pytest.raises(windrow.InputError, match="shapes"):
        windrow.rollup("rate", MS, VALUES[1:], window="1m")
    with pytest.raises(windrow.InputError):
        windrow.rollup("rate", [1, 1], [1, 2], window="1m")
    with pytest.raises(TypeError, match="float64"):
        windrow.rollup("rate", VALUES, VALUES, window="1m")
    assert not windrow.rollup("rate", [], [], window="1m").present.any()
