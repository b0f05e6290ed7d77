"""`windrow.promql` and `read_promql`."""

import os

import duckdb
import pytest
from conformance import FIXTURES, ROOT
from conftest import connect

DUMP = ROOT / "examples/node.dump.txt"


def values(db, call):
    return [value for (value,) in db.sql(f"SELECT value FROM {call}").fetchall()]


def test_views_temporary_tables_and_uncommitted_rows(db):
    db.execute("BEGIN; CREATE TEMPORARY TABLE t AS FROM m; CREATE VIEW v AS FROM t WHERE job = 'db'")
    assert values(db, "windrow.promql('t', 'sum(rate(t[1m]))', 300000, 600000, '5m')") == [3, 3]
    assert values(db, "windrow.metricsql('memory.main.v', 'v', instant := 300000)") == [600]


def test_the_times_default_to_those_of_the_table(db):
    assert db.sql("SELECT count(*), max(value) FROM windrow.promql('m', 'sum(m)', step := '1m')").fetchall()[0] == (
        11,
        1800,
    )


def test_an_empty_table_still_runs_the_query(db):
    db.execute("DELETE FROM m")
    assert values(db, "windrow.promql('m', 'absent(m)', instant := 0)") == [1]
    with pytest.raises(duckdb.Error, match="expected|unexpected|unclosed"):
        values(db, "windrow.promql('m', 'sum(', instant := 0)")


def test_every_other_column_is_a_label(db):
    db.execute("""CREATE TYPE zone AS ENUM ('east', 'west');
        CREATE TABLE t AS SELECT 'x' AS name, 'q' AS query, 'west'::zone AS zone, 404 AS code, NULL AS nothing,
        '' AS empty, '2024-01-01' AS date, 1000 AS Timestamp, 1.5::DECIMAL(4, 1) AS Value""")
    labels = {"__name__": "t", "name": "x", "query": "q", "zone": "west", "code": "404", "date": "2024-01-01"}
    assert db.sql("SELECT labels, value FROM windrow.promql('t', 't', instant := 1000)").fetchall() == [(labels, 1.5)]


def test_decimals_are_exact_as_labels(db):
    db.execute("""CREATE TABLE t AS SELECT 0 AS timestamp, 0.1 AS value, -0.05 AS small,
        (123456789012345678 + i)::DECIMAL(20, 0) AS id FROM range(2) AS rows(i)""")
    rows = db.sql("SELECT labels['id'], labels['small'], value FROM windrow.promql('t', 't', instant := 0)").fetchall()
    assert rows == [("123456789012345678", "-0.05", 0.1), ("123456789012345679", "-0.05", 0.1)]


def test_a_column_that_is_no_label_is_named(db):
    db.execute("CREATE VIEW v AS SELECT *, timestamp::DATE AS day FROM m")
    with pytest.raises(duckdb.Error, match='"day".*a view leaves it out'):
        values(db, "windrow.promql('v', 'v')")


def test_a_schema_named_windrow_stays_usable():
    with duckdb.connect(config={"allow_unsigned_extensions": True}) as db:
        db.execute("CREATE SCHEMA windrow; CREATE TABLE windrow.m AS SELECT 0 AS timestamp, 7 AS value")
        db.load_extension(os.environ["WINDROW_EXTENSION"])
        assert values(db, "windrow_macros.promql('windrow.m', 'm', instant := '1970-01-01 00:00:00')") == [7]


def test_many_rows_in_any_order_give_the_same_bits(db):
    db.execute("""CREATE TABLE sorted AS SELECT 'm' AS __name__, i // 4000 AS job, i % 4000 * 15000 AS timestamp,
                  (hash(i) % 1000) / 7 AS value FROM range(400000) AS rows(i)""")
    db.execute("CREATE TABLE shuffled AS FROM sorted ORDER BY hash(job, timestamp)")
    call = "windrow.promql('{}', 'sum(rate(m{{job=~\"1.\"}}[1h]))', 3600000, 60000000, '20s')"
    assert len(values(db, call.format("sorted"))) == 2821
    assert values(db, call.format("shuffled")) == values(db, call.format("sorted"))


def test_options_and_warnings(db):
    db.execute("INSERT INTO m VALUES ('api', make_timestamp_ms(600000), 9999)")
    with pytest.raises(duckdb.Error, match="the option duplicates"):
        values(db, "windrow.promql('m', 'm', instant := 600000)")
    assert values(db, "windrow.promql('m', 'm', instant := 1200000, lookback := '1h', duplicates := 'max')") == [
        9999,
        1200,
    ]
    rows = db.sql(
        "SELECT warning, value FROM windrow.promql('m', 'quantile(2, m)', instant := 0, warnings := true)"
    ).fetchall()
    assert "quantile" in rows[0][0] and rows[1:] == [(None, float("inf"))]


def test_histograms_come_when_asked_for_and_can_be_queried_again(db):
    path = FIXTURES / "conformance/histograms/datasets/gauge.jsonl"
    call = f"""read_promql('{path}', '{{__name__=~".+"}}', step := '1m'"""
    with pytest.raises(duckdb.Error, match="histograms := true"):
        values(db, call + ")")
    db.execute(f"CREATE TABLE h AS FROM {call}, histograms := true)")
    (last,) = db.sql("SELECT epoch_ms(max(timestamp)) FROM h").fetchall()[0]
    query = f"""'histogram_quantile(0.9, sum({{__name__=~".+"}}))', instant := {last}"""
    assert values(db, f"windrow.promql('h', {query})") == pytest.approx(values(db, f"read_promql('{path}', {query})"))
    assert len(values(db, f"windrow.promql('h', {query})")) == 1


def test_blocks_lists_of_paths_and_options_of_reading(db, tmp_path):
    (count,) = db.sql(
        f"""SELECT max(value) FROM read_promql('{FIXTURES}/tsdb/floats', 'count({{__name__=~".+"}})')"""
    ).fetchall()[0]
    assert count > 0
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"at,code,load\n2024-01-01 01:00:00,{ord(name)},2\n")
    paths = f"['{tmp_path}/a.csv', '{tmp_path}/b.csv']"
    options = "instant := '2024-01-01', label_columns := ['code'], time_zone := 'Europe/Berlin'"
    assert values(db, f"read_promql({paths}, 'sum(load)', {options})") == [4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("read_promql('nowhere', 'm')", "nowhere"),
        ("read_promql(NULL, 'm')", "the path must be a string"),
        (f"read_promql('{DUMP}', ['a', 'b'])", "the query must be a string"),
        (f"read_promql('{DUMP}', 'm', start := 0, instant := 1)", "not both"),
        (f"read_promql('{DUMP}', 'm', duplicates := 'min')", "one of 'first', 'last', 'max'"),
        (f"read_promql('{DUMP}', 'm', step := ['1m', '1h'])", "not a list"),
        ("windrow.promql('nowhere', 'm')", "nowhere"),
        ("windrow.promql('m', 'm', 'noon')", "the start must be"),
        ("windrow.promql('duckdb_types', 'm')", "column"),
    ],
)
def test_a_bad_argument_is_an_sql_error(db, call, message):
    with pytest.raises(duckdb.Error, match=message):
        values(db, call)


@pytest.mark.parametrize("setting", ["enable_external_access = false", "disabled_filesystems = 'LocalFileSystem'"])
def test_no_path_is_read_without_external_access(db, setting):
    call = f"read_promql('{DUMP}', 'count(node_cpu_seconds_total)')"
    db.execute(f"PREPARE earlier AS FROM {call}")
    assert db.execute("EXECUTE earlier").fetchall()
    db.execute(f"SET {setting}")
    for sql in (f"FROM {call}", "EXECUTE earlier"):
        with pytest.raises(duckdb.Error, match="disabled"):
            db.execute(sql).fetchall()
    assert values(db, "windrow.promql('m', 'sum(m)', instant := 10000)") == [30]


@pytest.mark.parametrize(("name", "macros"), [("metrics", "windrow"), ("windrow", "windrow_macros")])
def test_a_database_file_is_left_as_it_is(tmp_path, name, macros):
    path = tmp_path / f"{name}.duckdb"
    with duckdb.connect(path) as plain:
        plain.execute("CREATE TABLE m AS SELECT 0 AS timestamp, 7 AS value")
    before = path.read_bytes()
    for read_only in (True, False):
        with connect(path, read_only=read_only) as db:
            assert values(db.cursor(), f"{macros}.promql('m', 'm', instant := 0)") == [7]
    assert path.read_bytes() == before
