"""Each way in gives what Prometheus and VictoriaMetrics answered."""

import shutil
from functools import cache

import pyarrow
import pytest
import windrow_promql
from conformance import ROOT, cases, check, readmes, run_readme, table_of

pytestmark = pytest.mark.filterwarnings("ignore::windrow_promql.WindrowWarning")


def points(case, data):
    times = {name: case.fields[name] / 1000 for name in ("start", "end", "step")}
    options = {"dialect": case.dialect, "start_timestamps": case.uses_starts}
    table = windrow_promql.query(case.fields["query"], data, **times, **options).to_arrow()
    for time, row in zip(table["timestamp"].cast(pyarrow.int64()).to_pylist(), table.drop("timestamp").to_pylist()):
        value = row.pop("value")
        histogram = row.pop("histogram") if not isinstance(row.get("histogram", ""), str) else None
        labels = {name.removeprefix("label:"): text for name, text in row.items()}
        yield labels, time, histogram["count"] if histogram else value


def test_paths():
    check(cases(), lambda case: points(case, case.dataset), windrow_promql.WindrowError)


def test_loaded_datasets():
    load = cache(windrow_promql.load)
    check(cases(), lambda case: points(case, load(case.dataset)), windrow_promql.WindrowError)


def test_tables():
    chosen = [case for case in cases() if table_of(case.dataset)]
    check(chosen, lambda case: points(case, table_of(case.dataset)), windrow_promql.WindrowError)


@pytest.mark.parametrize("readme", readmes("python"), ids=lambda _: "README")
def test_readme(readme, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    run_readme(readme)
