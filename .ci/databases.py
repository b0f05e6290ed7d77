"""Import a backfill into real databases in every way that the manual gives, and read it back.

    python3 .ci/databases.py path/to/windrow

Needs prometheus, promtool and victoria-metrics on the PATH.
"""

from __future__ import annotations

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from servers import fetch, prometheus, query, victoria_metrics

START = 1_700_006_400
END = START + 5 * 3_600
RULES = """
groups:
  - name: test
    rules:
      - {record: "out:ratio", expr: "out:rate / on () group_left sum(out:rate)"}
      - {record: "out:rate", expr: "sum by (job) (rate(m[5m]))", labels: {note: "a \\"b\\" \\\\ é"}}
      - {record: "out:gaps", expr: "(m % 1000 < 500) / 3"}
      - {record: "out:odd", expr: "(vector(time() % 300) - 120) / (time() % 120)"}
"""
SELECTOR = '{__name__=~"out:.*"}'

# By labels and millisecond. None is a staleness marker.
Samples = dict[tuple[str, int], float | None]


def key(labels: dict[str, str]) -> str:
    return json.dumps(labels, sort_keys=True)


def from_lines(lines: Iterable[str | bytes]) -> Samples:
    return {
        (key(series["metric"]), ms): None if value is None else float(value)
        for series in map(json.loads, lines)
        for ms, value in zip(series["timestamps"], series["values"], strict=True)
    }


def from_matrix(result: Any) -> Samples:
    return {
        (key(series["metric"]), round(seconds * 1_000)): float(value)
        for series in result
        for seconds, value in series["values"]
    }


def only(samples: Samples, keep: Callable[[float], bool]) -> Samples:
    return {at: value for at, value in samples.items() if value is not None and keep(value)}


def agrees(what: str, found: Samples, expected: Samples, tolerance: float) -> bool:
    def is_same(a: float | None, b: float | None) -> bool:
        if a is None or b is None:
            return a is b
        return math.isclose(a, b, rel_tol=tolerance) or (math.isnan(a) and math.isnan(b))

    wrong = [at for at in found.keys() | expected.keys() if at not in found or at not in expected]
    wrong += [at for at in found.keys() & expected.keys() if not is_same(found[at], expected[at])]
    print(f"{'FAIL' if wrong else 'ok  '} {what}: {len(wrong)} differences in {len(expected)} samples")
    for at in sorted(wrong)[:3]:
        print(f"     {at}: {found.get(at, 'nothing')} for {expected.get(at, 'nothing')}")
    return bool(expected) and not wrong


def stored(url: str) -> Samples:
    return from_matrix(query(url, "/api/v1/query", query=f"{SELECTOR}[6h]", time=END + 1))


def evaluated(url: str) -> Samples:
    """Without markers, a series that ends would linger for five minutes."""
    return from_matrix(query(url, "/api/v1/query_range", query=SELECTOR, start=START, end=END, step=60))


def flushed(url: str, count: int) -> Samples:
    for _ in range(60):
        fetch(f"{url}/internal/force_flush")
        if len(found := stored(url)) >= count:
            break
        time.sleep(0.5)
    return found


def dumped(windrow: str, url: str, data: Path) -> Samples:
    """The samples of a running Prometheus, exported as the manual says. A dump makes a marker of each NaN."""
    snapshot = data / "snapshots" / json.loads(fetch(f"{url}/api/v1/admin/tsdb/snapshot", b""))["data"]["name"]
    (snapshot / "wal").mkdir(exist_ok=True)
    dump = subprocess.run(["promtool", "tsdb", "dump", snapshot], check=True, capture_output=True).stdout
    flags = [f"--start={START}", f"--end={END}", "--step=1m", "--format=json"]
    reply = subprocess.run([windrow, "query", SELECTOR, "-", *flags], input=dump, check=True, capture_output=True)
    return from_matrix(json.loads(reply.stdout)["data"]["result"])


def check(windrow: str, work: Path) -> list[bool]:
    lines = (
        f'm{{job="j{series % 2}",instance="i{series}"}} {(second - START) * (series + 1) / 7} {second}\n'
        for series in range(5)
        for second in range(START + series * 900, END - series * 1_500, 15)
    )
    (work / "input.om").write_text("".join(lines) + "# EOF\n")
    (work / "rules.yaml").write_text(RULES)

    def backfill(folder: str, *flags: str) -> list[Path]:
        command = [windrow, "backfill", "--rules", "rules.yaml", f"--start={START}", f"--end={END}"]
        command += ["-o", folder, *flags, "input.om"]
        subprocess.run(command, cwd=work, check=True, capture_output=True, text=True)
        return sorted((work / folder).glob("2*"))

    files = backfill("lossless", "--format=jsonl", "--lossless")
    ours = from_lines(line for file in files for line in file.read_text().splitlines())
    values, numbers = only(ours, lambda _: True), only(ours, lambda value: not math.isnan(value))
    verdicts = [len(only(ours, math.isfinite)) < len(numbers) < len(values) < len(ours)]

    for file in backfill("openmetrics", "--format=openmetrics"):
        command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--quiet", str(file), "blocks"]
        subprocess.run(command, cwd=work, check=True)
    with prometheus(work / "blocks") as url:
        verdicts.append(agrees("Prometheus, OpenMetrics", stored(url), values, 0))

    with prometheus(work / "head") as url:
        backfill("to-prometheus", f"--remote-write={url}/api/v1/write")
        verdicts.append(agrees("Prometheus, remote write", stored(url), values, 0))
        verdicts.append(agrees("Prometheus, remote write, markers", evaluated(url), values, 0))
        verdicts.append(agrees("Prometheus, dump of a snapshot", dumped(windrow, url, work / "head"), numbers, 0))

        # The server has newer samples now, so it refuses the first hours.
        try:
            backfill("too-late", f"--remote-write={url}/api/v1/write")
            verdicts.append(False)
        except subprocess.CalledProcessError as refusal:
            print(refusal.stderr)
            verdicts.append(refusal.returncode == 1 and "out_of_order_time_window" in refusal.stderr)

    # VictoriaMetrics keeps about twelve digits, and drops NaN.
    with victoria_metrics(work / "imported") as url:
        for file in backfill("lines", "--format=jsonl"):
            fetch(f"{url}/api/v1/import", file.read_bytes())
        verdicts.append(agrees("VictoriaMetrics, JSON lines", flushed(url, len(numbers)), numbers, 1e-11))

    with victoria_metrics(work / "written") as url:
        backfill("to-victoria-metrics", f"--remote-write={url}/api/v1/write")
        # A range selector shows its markers as NaN.
        found = only(flushed(url, len(numbers) + len(ours) - len(values)), lambda value: not math.isnan(value))
        verdicts.append(agrees("VictoriaMetrics, remote write", found, numbers, 1e-11))
        gaps = [{at: v for at, v in side.items() if "out:gaps" in at[0]} for side in (evaluated(url), values)]
        verdicts.append(agrees("VictoriaMetrics, remote write, markers", gaps[0], gaps[1], 1e-11))
    return verdicts


def check_histograms(windrow: str, work: Path) -> bool:
    """Sends a series of histograms that ends, begins again, and then has floats. Reads it back as a reply."""
    minutes = [*range(20), *range(40, 70)]
    shape = {"schema": 2, "zero_threshold": 0.001, "positive_spans": [[-1, 1], [3, 1]], "negative_spans": [[2, 1]]}
    values: list[object] = [
        {**shape, "count": 7 * m, "sum": m / 3, "zero_count": m, "positive_counts": [m, 2 * m], "negative_counts": [3 * m]}
        for m in minutes[:-10]
    ]
    series = {"metric": {"__name__": "h"}, "timestamps": [(START + 60 * m) * 1_000 for m in minutes]}
    (work / "histograms.jsonl").write_text(json.dumps({**series, "values": values + minutes[-10:]}))
    (work / "histograms.yaml").write_text('groups: [{name: test, rules: [{record: out, expr: "h / 4"}]}]')
    grid = {"start": START, "end": START + 70 * 60}
    times = [f"--{name}={second}" for name, second in grid.items()]

    def answer(expression: str, path: str) -> Any:
        command = [windrow, "query", expression, path, *times, "--step=1m", "--format=json"]
        return json.loads(subprocess.run(command, cwd=work, check=True, capture_output=True).stdout)["data"]["result"]

    with prometheus(work / "histograms") as url:
        command = [windrow, "backfill", "--rules=histograms.yaml", *times, f"--remote-write={url}/api/v1/write"]
        subprocess.run([*command, "-o", "sent", "histograms.jsonl"], cwd=work, check=True, capture_output=True)
        theirs = query(url, "/api/v1/query_range", query="out", step=60, **grid)
    (work / "reply.json").write_text(json.dumps(theirs))
    quantile = "histogram_quantile(0.9, sum_over_time(out[1m]))"
    is_same = theirs == answer("out", "sent") and answer(quantile, "reply.json") == answer(quantile, "sent")
    print(f"{'ok  ' if is_same else 'FAIL'} Prometheus, remote write of {len(theirs[0]['histograms'])} histograms")
    return is_same


def main() -> int:
    windrow = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as work:
        return 0 if all([*check(windrow, Path(work)), check_histograms(windrow, Path(work))]) else 1


if __name__ == "__main__":
    sys.exit(main())
