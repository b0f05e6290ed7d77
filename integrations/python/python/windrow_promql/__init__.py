"""PromQL and MetricsQL on files, Prometheus's blocks, servers, data frames and numpy arrays.

`query` answers one query, and `load` gives a `Dataset` to ask many of. `rollup` computes one function of one
series in two arrays. `backfill` recomputes recording rules over history.
"""

from . import _native
from ._arguments import Dialect, Duration, EvaluationOptions, QueryOptions, ReadOptions, Time
from ._backfill import BackfillError, BackfillSummary, RuleSummary, backfill
from ._data import Data
from ._errors import (
    EvaluationError,
    InputError,
    IoError,
    LimitError,
    PathNotFoundError,
    QueryError,
    StoredStateError,
    UnsupportedError,
    WindrowError,
    WindrowNote,
    WindrowWarning,
)
from ._query import Dataset, load, query
from ._result import Result
from ._rollup import Points, rollup

__version__: str = _native.VERSION

__all__ = [
    "BackfillError",
    "BackfillSummary",
    "Data",
    "Dataset",
    "Dialect",
    "Duration",
    "EvaluationError",
    "EvaluationOptions",
    "InputError",
    "IoError",
    "LimitError",
    "PathNotFoundError",
    "Points",
    "QueryError",
    "QueryOptions",
    "ReadOptions",
    "Result",
    "RuleSummary",
    "StoredStateError",
    "Time",
    "UnsupportedError",
    "WindrowError",
    "WindrowNote",
    "WindrowWarning",
    "backfill",
    "load",
    "query",
    "rollup",
]
