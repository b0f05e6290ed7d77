"""The tests run on the installed package."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow
import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

START = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture
def table():
    """Two counters that rise by 1 and by 2 a second, scraped every 10 s for ten minutes."""
    rows = [
        {
            "__name__": "m_total",
            "job": job,
            "timestamp": START + timedelta(seconds=second),
            "value": 1.0 * second * speed,
        }
        for job, speed in [("api", 1), ("db", 2)]
        for second in range(0, 601, 10)
    ]
    return pyarrow.Table.from_pylist(rows)
