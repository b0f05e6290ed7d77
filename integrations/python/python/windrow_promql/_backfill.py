"""Recomputing rules over history."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Unpack

from . import _native
from ._arguments import Dialect, Duration, QueryOptions, Time, duration_text, flattened, times
from ._data import Path, Paths, paths
from ._errors import WindrowError, warn


@dataclass(frozen=True)
class RuleSummary:
    """What one rule gave."""

    name: str
    group: str
    series: int
    """The most series that it had in one chunk."""
    points: int
    failure: str | None
    """Why some of its evaluations failed."""


@dataclass(frozen=True)
class BackfillSummary:
    """What a backfill wrote."""

    rules: list[RuleSummary]
    chunks: int
    """How many periods of time the output has."""
    resumed_chunks: int
    """How many of those an earlier run had finished."""


class BackfillError(WindrowError):
    """Some rules failed, or the server refused samples. All the rest was written, as `summary` tells."""

    summary: BackfillSummary


def backfill(
    rules: Paths,
    data: Paths,
    output: Path,
    *,
    start: Time | None = None,
    end: Time | None = None,
    dialect: Dialect = "promql",
    format: Literal["parquet", "arrow", "openmetrics", "jsonl", "csv", "json", "tsdb"] = "parquet",
    only: str | None = None,
    alerts: bool = False,
    interval: Duration | None = None,
    chunk: Duration | None = None,
    lossless: bool = False,
    remote_write: str | None = None,
    remote_write_headers: Mapping[str, str] | None = None,
    block_duration: Duration | None = None,
    external_labels: Mapping[str, str] | None = None,
    allow_live: bool = False,
    allow_recent: bool = False,
    **options: Unpack[QueryOptions],
) -> BackfillSummary:
    """Evaluate recording rules over `data`, and write their series to the folder `output`.

    After an interruption, the same call resumes there. Each argument does what the command's flag of that name does.

    Args:
        rules: Rule files of Prometheus, vmalert or Mimir, or folders of those.
        data: Paths or URLs, as for `query`. A table must be written to a file first, so that a run can resume.
        output: The folder for the files and their manifest.
        start: The first time. The default is the data's first.
        end: The last time, included. The default is the data's last.
        dialect: Whose rules apply.
        format: The format of the files, or `tsdb` for Prometheus's blocks.
        only: Write only the rules whose whole name matches this regular expression.
        alerts: Also evaluate alerting rules.
        interval: The interval of groups that name none. The default is 1m.
        chunk: The time that one file covers. The default is 2h.
        lossless: Have JSON lines keep what VictoriaMetrics cannot import.
        remote_write: Also send the samples to this URL.
        remote_write_headers: Headers for those requests.
        block_duration: For `tsdb`, the time that one block covers. The default is 2h.
        external_labels: For `tsdb`, the labels that Thanos needs.
        allow_live: For `tsdb`, write into a server's data directory.
        allow_recent: For `tsdb`, write blocks that reach into the last three hours.
        **options: See `ReadOptions` and `EvaluationOptions`.

    Raises:
        BackfillError: If some rules failed, after the others were written.
        WindrowError: Another of its subclasses, if the work could not be done.
    """
    if format != "tsdb" and (block_duration is not None or external_labels or allow_live or allow_recent):
        raise TypeError("the arguments for blocks need format='tsdb'")
    durations = {"interval": interval, "chunk": chunk, "block_duration": block_duration}
    job = {
        "rules": paths(rules),
        "data": paths(data),
        "output": os.path.expanduser(output),
        "dialect": dialect,
        "format": format,
        "only": only,
        "alerts": alerts,
        "lossless": lossless,
        "remote_write": remote_write,
        "remote_write_headers": list((remote_write_headers or {}).items()),
        "external_labels": list((external_labels or {}).items()),
        "allow_live": allow_live,
        "allow_recent": allow_recent,
        "options": times(start, end) + flattened(options, QueryOptions.__optional_keys__),
        **{name: None if value is None else duration_text(name, value) for name, value in durations.items()},
    }
    rows, chunks, resumed_chunks, diagnostics = _native.backfill(job)
    summary = BackfillSummary([RuleSummary(*row) for row in rows], chunks, resumed_chunks)
    warn(diagnostic for diagnostic in diagnostics if diagnostic[0] != "error")
    if failures := [text for level, text in diagnostics if level == "error"]:
        error = BackfillError("\n".join(failures))
        error.summary = summary
        raise error
    return summary
