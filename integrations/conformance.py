"""The cases that the real engines answered, for the tests of the DuckDB extension and the Python package.

`WINDROW_CASES` may name other suites than those in `tests/fixtures`, as a pattern of files.
"""

import glob
import json
import math
import os
import tarfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy
import pyarrow

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "tests/fixtures"
STALE_MARKER = 0x7FF0000000000002

Labels = frozenset[tuple[str, str]]
# The labels, the time in milliseconds and the value. A histogram stands for its count.
Point = tuple[dict[str, str], int, float]


@dataclass(frozen=True)
class Case:
    fields: dict[str, Any]
    dialect: str
    dataset: Path

    @property
    def uses_starts(self) -> bool:
        return "--start-timestamps" in self.fields.get("flags", [])

    def expected(self, without: str) -> dict[tuple[Labels, int], float]:
        points = {}
        for series in self.fields["expect"]:
            for index, value in enumerate(series["values"]):
                if value is not None:
                    key = (labels_of(series["metric"], without), self.fields["start"] + index * self.fields["step"])
                    points[key] = float(value["count"] if isinstance(value, dict) else value)
        return points

    def mismatch(self, answer: Callable[["Case"], Iterable[Point]], error: type[Exception], without: str) -> str | None:
        try:
            points = list(answer(self))
        except error as refusal:
            return None if "error" in self.fields else str(refusal)
        if "error" in self.fields:
            return "there was no error"
        found = {(labels_of(labels, without), time): value for labels, time, value in points}
        expected = self.expected(without)
        if found.keys() != expected.keys() or len(found) != len(points):
            return f"other points, such as {next(iter(found.keys() ^ expected.keys()), 'a repeated one')}"
        tolerances = {"rel_tol": self.fields.get("tolerance", 1e-9), "abs_tol": self.fields.get("abs", 1e-12)}
        for key, value in expected.items():
            if not (math.isclose(found[key], value, **tolerances) or math.isnan(found[key]) and math.isnan(value)):
                return f"{key}: {found[key]} for {value}"
        return None


def labels_of(labels: dict[str, str], without: str) -> Labels:
    return frozenset((name, value) for name, value in labels.items() if value and name != without)


def cases() -> list[Case]:
    found = []
    for name in sorted(glob.glob(os.environ.get("WINDROW_CASES", f"{FIXTURES}/conformance/*/cases.jsonl"))):
        folder = Path(name).parent
        dialect = "metricsql" if folder.name.startswith("metricsql") else "promql"
        for fields in map(json.loads, Path(name).read_text().splitlines()):
            if set(fields.get("flags", [])) <= {"--start-timestamps"} and "plan" not in fields:
                found.append(Case(fields, dialect, folder / "datasets" / f"{fields['data']}.jsonl"))
    return found


def check(
    chosen: list[Case], answer: Callable[[Case], Iterable[Point]], error: type[Exception], without: str = ""
) -> None:
    """Fail unless `answer` gives the points of each case, but for the label `without`, or raises `error` where due."""
    mismatches = [(case.fields["query"], why) for case in chosen if (why := case.mismatch(answer, error, without))]
    print(f"{len(chosen) - len(mismatches)} of {len(chosen)} cases")
    assert chosen and not mismatches, mismatches[:5]


@cache
def table_of(dataset: Path) -> pyarrow.Table | None:
    """A row per sample, sorted by series. None if it has more than floats, or if the order of its rows matters."""
    series = [json.loads(line) for line in dataset.read_text().splitlines()]
    if not series or any(one.keys() != {"metric", "timestamps", "values"} for one in series):
        return None
    names = sorted({name for one in series for name in one["metric"]} | {"__name__"})
    keys = [(labels_of(one["metric"], ""), time) for one in series for time in one["timestamps"]]
    if len(set(keys)) < len(keys) or {name.lower() for name in names} & {"timestamp", "value"}:
        return None
    cells = [value for one in series for value in one["values"]]
    if any(isinstance(value, dict) for value in cells):
        return None
    values = numpy.array([math.nan if value is None else float(value) for value in cells])
    values.view(numpy.uint64)[[value is None for value in cells]] = STALE_MARKER
    columns = {
        name: pyarrow.array([one["metric"].get(name) for one in series for _ in one["values"]], pyarrow.string())
        for name in names
    }
    timestamps = pyarrow.array([time for _, time in keys], pyarrow.timestamp("ms"))
    return pyarrow.table({**columns, "timestamp": timestamps, "value": values})


def readmes(host: str) -> list[str]:
    """The README of the integration with `host`, as it is now and as each release had it."""
    name = f"integrations/{host}/README.md"
    texts = [(ROOT / name).read_text()]
    for archive in sorted(ROOT.glob("tests/releases/*/programs.tar.gz")):
        with tarfile.open(archive) as programs:
            # An integration may be younger than the release.
            if name in programs.getnames() and (file := programs.extractfile(name)):
                texts.append(file.read().decode())
    return texts


def run_readme(text: str) -> None:
    """Run the blocks of Python in a README, as one program."""
    blocks = [part.split("```")[0] for part in text.split("```python\n")[1:]]
    assert blocks
    exec("\n".join(blocks), {})  # noqa: S102 The text is our own.
