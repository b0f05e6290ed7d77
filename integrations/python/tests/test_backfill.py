"""`backfill`."""

import pyarrow.parquet
import pytest
import windrow_promql as windrow

RULES = """
groups:
  - name: g
    rules:
      - {record: "m:rate", expr: "sum(rate(m_total[1m]))"}
"""

pytestmark = pytest.mark.filterwarnings("ignore::windrow_promql.WindrowWarning")


@pytest.fixture
def paths(table, tmp_path):
    pyarrow.parquet.write_table(table, tmp_path / "m.parquet")
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/rules.yaml").write_text(RULES, encoding="utf-16")
    return tmp_path / "rules", tmp_path / "m.parquet", tmp_path / "out"


@pytest.mark.parametrize("format", ["parquet", "tsdb"])
def test_it_writes_and_resumes(paths, format):
    arguments = {"start": "2025-01-01T00:05:00Z", "interval": 60, "format": format}
    summary = windrow.backfill(*paths, **arguments)
    assert summary == windrow.BackfillSummary([windrow.RuleSummary("m:rate", "g", 1, 6, None)], 1, 0)
    assert windrow.query("m:rate", paths[2], step="1m").to_arrow()["value"].to_pylist() == [3] * 6
    assert windrow.backfill(*paths, **arguments).resumed_chunks == 1
    with pytest.raises(windrow.StoredStateError):
        windrow.backfill(*paths, **{**arguments, "interval": 30})


def test_a_rule_that_fails_raises_after_the_others_are_written(paths):
    (paths[0] / "rules.yaml").write_text(RULES + '      - {record: bad, expr: "m_total + on () m_total"}\n')
    with pytest.raises(windrow.BackfillError, match='rule "bad" failed') as caught:
        windrow.backfill(*paths)
    assert [rule.points > 0 for rule in caught.value.summary.rules] == [True, False]


def test_wrong_rules_write_nothing(paths):
    (paths[0] / "rules.yaml").write_text(RULES.replace("sum(", "sum(("))
    with pytest.raises(windrow.QueryError, match="m:rate"):
        windrow.backfill(*paths)
    assert not paths[2].exists()
