"""`promql_rollup` and `promql_rollup_list`."""

from datetime import datetime

import duckdb
import pytest

RATE = "'rate', '1m', 300000, 600000, '5m'"
FORMS = ["promql_rollup({t}, {v}, {rest})", "promql_rollup_list(list({t}), list({v}), {rest})"]


def values(db, form, rest=RATE, t="timestamp", v="value", rows="m"):
    call = form.format(t=t, v=v, rest=rest)
    lists = db.sql(f"SELECT {call} FROM {rows} GROUP BY job ORDER BY job").fetchall()
    return [[point["value"] for point in points] for (points,) in lists]


@pytest.mark.parametrize("form", FORMS)
class TestBothForms:
    def test_a_point_has_a_timestamp_a_value_and_a_label(self, db, form):
        call = form.format(t="timestamp", v="value", rest=RATE)
        (points,) = db.sql(f"SELECT {call} FROM m WHERE job = 'api'").fetchall()[0]
        assert points[0] == {"timestamp": datetime(1970, 1, 1, 0, 5), "value": 1, "label": None}

    @pytest.mark.parametrize(
        "t",
        [f"timestamp::{kind}" for kind in ("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS")]
        + ["to_timestamp(epoch(timestamp))", "epoch_ms(timestamp)", "epoch_ms(timestamp)::INTEGER"],
    )
    def test_every_kind_of_timestamp(self, db, form, t):
        assert values(db, form, t=t, v="value::INTEGER") == [[1, 1], [2, 2]]

    @pytest.mark.parametrize(
        "grid",
        [
            "'1970-01-01T00:05:00Z', '600', 300000",
            "TIMESTAMP '1970-01-01 00:05:00.0009', TIMESTAMPTZ '1970-01-01 01:10:00+01', INTERVAL 5 MINUTE",
            "300000::BIGINT, 600000::HUGEINT, '300'",
        ],
    )
    def test_every_kind_of_time(self, db, form, grid):
        assert values(db, form, f"'rate', '1m', {grid}") == [[1, 1], [2, 2]]

    def test_nulls_and_repeats_are_no_samples(self, db, form):
        rows = """(FROM m UNION ALL FROM m UNION ALL SELECT job, NULL, 7 FROM m
                   UNION ALL SELECT job, timestamp + INTERVAL 1 SECOND, NULL FROM m UNION ALL SELECT 'no', NULL, NULL)"""
        assert values(db, form, "'count_over_time', '1m', 300000, 300000, 1", rows=rows) == [[6], [6], []]

    def test_arguments_may_differ_between_groups(self, db, form):
        quantile = "if(job = 'api', 0.0, 1.0)"
        assert values(db, form, f"'quantile_over_time', '1m', 300000, 300000, 1, {quantile}") == [[250], [600]]

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ({"rest": "'rat', '1m', 0, 1, 1"}, "unknown rollup"),
            ({"rest": "NULL, '1m', 0, 1, 1"}, "the function must be a string, not NULL"),
            ({"rest": "'rate', '1m offset', 0, 1, 1"}, "the range must be like"),
            ({"rest": "'rate', '1m', 'noon', 1, 1"}, "the start must be"),
            ({"rest": "'rate', '1m', [1], 1, 1"}, "the start must be"),
            ({"rest": "'rate', '1m', 0, 'infinity'::TIMESTAMP, 1"}, "the end must be"),
            ({"rest": "'rate', '1m', 0, 1, INTERVAL 1 MONTH"}, "the step must be"),
            ({"rest": "'rate', '1m', 0, 1, 0"}, "must be positive"),
            ({"rest": "'rate', '1m', 0, 100000000000, 1"}, "points"),
            ({"rest": "'rate' || chr(0), '1m', 0, 1, 1"}, "unknown rollup"),
            ({"rest": "'quantile_over_time', '1m', 0, 1, 1"}, "parameter"),
            ({"t": "job"}, "the timestamp must be"),
            ({"t": "300000"}, "one sample per timestamp"),
        ],
    )
    def test_a_bad_argument_is_an_sql_error(self, db, form, arguments, message):
        with pytest.raises(duckdb.Error, match=message):
            values(db, form, **arguments)
        assert values(db, form) == [[1, 1], [2, 2]]


def test_the_order_of_many_rows_on_several_threads_changes_no_bit(db):
    db.execute("""CREATE TABLE sorted AS SELECT i // 4000 AS job, i % 4000 * 15000 AS timestamp,
                  (hash(i) % 1000) / 7 AS value FROM range(400000) AS rows(i)""")
    db.execute("CREATE TABLE shuffled AS FROM sorted ORDER BY hash(job, timestamp)")
    rest = "'increase', '1h', 0, 60000000, '30m'"
    expected = values(
        db, "promql_rollup_list(list({t} ORDER BY {t}), list({v} ORDER BY {t}), {rest})", rest, rows="sorted"
    )
    assert len(expected[0]) == 33
    for rows in ("sorted", "shuffled"):
        assert values(db, FORMS[0], rest, rows=rows) == expected


@pytest.mark.parametrize(
    "call",
    [
        "promql_rollup(timestamp, value, {rest} ORDER BY timestamp DESC) FROM m GROUP BY job",
        "promql_rollup(DISTINCT timestamp, value, {rest}) FROM m GROUP BY job",
        "promql_rollup(timestamp, value, {rest}) FILTER (value >= 0) FROM m GROUP BY job",
        "promql_rollup(timestamp, value, {rest}) OVER (PARTITION BY job) FROM m",
        "promql_rollup(timestamp, value, {rest}) OVER (PARTITION BY job ROWS BETWEEN 99 PRECEDING AND 99 FOLLOWING) FROM m",
    ],
)
def test_every_way_to_call_an_aggregate(db, call):
    lists = db.sql("SELECT " + call.format(rest=RATE)).fetchall()
    assert {tuple(point["value"] for point in points) for (points,) in lists} == {(1, 1), (2, 2)}


@pytest.mark.parametrize("call", ["{rest} ORDER BY value DESC)", "{rest}) OVER ()"])
def test_one_group_of_many_rows(db, call):
    rows = "(SELECT i * 1000 AS timestamp, i AS value FROM range(5000) AS rows(i))"
    call = call.format(rest="'count_over_time', '1d', 5000000, 5000000, 1")
    assert db.sql(f"SELECT DISTINCT (promql_rollup(timestamp, value, {call})[1].value FROM {rows}").fetchall() == [
        (5000,)
    ]


def test_long_lists_mix_null_and_other_labels(db):
    function = "if(job = 'api', 'last_over_time', 'rollup')"
    sql = f"""SELECT job, count(*), count(point.label) FROM (SELECT job, unnest(
        metricsql_rollup(timestamp, value, {function}, '1m', 100000, 300000, '1s')) AS point FROM m GROUP BY job)"""
    assert db.sql(f"{sql} GROUP BY job ORDER BY job").fetchall() == [("api", 201, 0), ("db", 603, 603)]


def test_no_rows_give_an_empty_list(db):
    assert db.sql(f"SELECT promql_rollup(timestamp, value, {RATE}) FROM m WHERE value < 0").fetchall() == [([],)]
    assert db.sql(f"SELECT promql_rollup_list(NULL, NULL, {RATE})").fetchall() == [([],)]


def test_settings_that_change_within_a_group_are_refused(db):
    with pytest.raises(duckdb.Error, match="must be constants"):
        db.sql(
            "SELECT promql_rollup(timestamp, value, 'rate', '1m', 0, timestamp, '1m') FROM m GROUP BY job"
        ).fetchall()


def test_lists_of_different_lengths_are_refused(db):
    with pytest.raises(duckdb.Error, match="1 values for 2 timestamps"):
        db.sql(f"SELECT promql_rollup_list([1, 2], [1], {RATE})").fetchall()


def test_several_outputs_have_labels(db):
    sql = "SELECT metricsql_rollup(timestamp, value, 'rollup', '1m', 300000, 300000, '1m') FROM m WHERE job = 'api'"
    assert {point["label"]: point["value"] for point in db.sql(sql).fetchall()[0][0]} == {
        "min": 250,
        "max": 300,
        "avg": 275,
    }
