"""The tests need `WINDROW_EXTENSION`, the path of a built extension."""

import os
import sys
from pathlib import Path

import duckdb
import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))


def connect(path=":memory:", **arguments):
    connection = duckdb.connect(path, config={"allow_unsigned_extensions": True, "threads": 3}, **arguments)
    connection.load_extension(os.environ["WINDROW_EXTENSION"])
    return connection


@pytest.fixture
def db():
    """A table `m` of two counters that rise by 1 and by 2 a second, scraped every 10 s for ten minutes."""
    with connect() as connection:
        connection.execute("""
            CREATE TABLE m AS
            SELECT job, make_timestamp_ms(second * 1000) AS timestamp, (second * speed)::DOUBLE AS value
            FROM range(0, 601, 10) AS times(second), (VALUES ('api', 1), ('db', 2)) AS jobs(job, speed)""")
        yield connection
