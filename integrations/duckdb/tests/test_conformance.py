"""Each way in gives what Prometheus and VictoriaMetrics answered."""

import os
import re
import shutil

import duckdb
import pytest
from conformance import ROOT, cases, check, readmes, run_readme, table_of

POINTS = "SELECT labels, epoch_ms(timestamp), coalesce(value, histogram.count)"
PLAIN_ROLLUP = re.compile(r"(?!absent)(\w+)\((?:([\d.]+), )?(\w+)\[(\w+)\](?: (offset \w+))?\)")


def grid(case):
    return [case.fields[name] for name in ("start", "end", "step")]


def fits_a_table(case):
    """DuckDB cannot have both of the columns `job` and `Job`."""
    table = table_of(case.dataset)
    return table and len({name.lower() for name in table.column_names}) == table.num_columns


def shuffle(db, case):
    db.register("arrow", table_of(case.dataset))
    db.execute("CREATE OR REPLACE TEMPORARY TABLE shuffled AS FROM arrow ORDER BY hash(timestamp, value)")


def test_paths(db):
    def answer(case):
        options = 'start := ?, "end" := ?, step := ?, histograms := true, start_timestamps := ?'
        sql = f"{POINTS} FROM read_{case.dialect}(?, ?, {options})"
        return db.execute(sql, [str(case.dataset), case.fields["query"], *grid(case), case.uses_starts]).fetchall()

    check(cases(), answer, duckdb.Error)


def test_shuffled_tables(db):
    def answer(case):
        shuffle(db, case)
        sql = f"{POINTS} FROM windrow.{case.dialect}('shuffled', ?, ?, ?, ?, histograms := true)"
        return db.execute(sql, [case.fields["query"], *grid(case)]).fetchall()

    check([case for case in cases() if fits_a_table(case)], answer, duckdb.Error)


def test_rollups_of_rows_and_of_lists(db):
    def answer(case, form):
        shuffle(db, case)
        function, parameter, metric, window, offset = PLAIN_ROLLUP.fullmatch(case.fields["query"]).groups("")
        names = table_of(case.dataset).column_names[:-2]
        labels = "{" + ", ".join(f'"{name}": "{name}"' for name in names) + "}"
        call = f"{case.dialect}_{form}, '{function}', '{window} {offset}', ?, ?, ?{parameter and ', ' + parameter})"
        sql = f"""SELECT labels, point.label, epoch_ms(point.timestamp), point.value
            FROM (SELECT labels, unnest(points) AS point
                  FROM (SELECT {labels} AS labels, {call} AS points FROM shuffled WHERE __name__ = ? GROUP BY 1))"""
        output = "vmrange" if function == "histogram_over_time" else "rollup"
        rows = db.execute(sql, [*grid(case), metric]).fetchall()
        return [({**labels, output: label} if label else labels, time, value) for labels, label, time, value in rows]

    def is_plain_rollup(case):
        is_rollup = PLAIN_ROLLUP.fullmatch(case.fields["query"]) and "error" not in case.fields
        return is_rollup and fits_a_table(case) and case.dataset.parent.parent.name != "metricsql-functions"

    for form in ("rollup(timestamp, value", "rollup_list(list(timestamp), list(value)"):
        chosen = list(filter(is_plain_rollup, cases()))
        check(chosen, lambda case, form=form: answer(case, form), duckdb.Error, without="__name__")


@pytest.mark.parametrize("readme", readmes("duckdb"), ids=lambda _: "README")
def test_readme(readme, tmp_path, monkeypatch):
    shutil.copy(os.environ["WINDROW_EXTENSION"], tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    run_readme(readme)
