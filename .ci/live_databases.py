"""Have real databases load our blocks, and read their directories and their URLs.

    python3 .ci/live_databases.py path/to/windrow

Needs prometheus and victoria-metrics on the PATH.
"""

from __future__ import annotations

import json
import math
import random
import subprocess
import sys
import tempfile
import time
import urllib.parse
from pathlib import Path
from typing import Any

from databases import END, SELECTOR, START, Samples, agrees, flushed, from_lines, from_matrix, only, stored
from servers import fetch, prometheus, query, victoria_metrics

WINDROW = str(Path(sys.argv[1]).resolve())
RANGE = [f"--start={START}", f"--end={END}"]
COMPACTIONS = 5


def run(*arguments: str | Path) -> str:
    outcome = subprocess.run([WINDROW, *arguments], check=False, capture_output=True, text=True)
    if outcome.returncode != 0:
        raise RuntimeError(outcome.stderr)
    return outcome.stdout


def converted(*arguments: str | Path) -> Samples:
    return from_lines(run("convert", "--lossless", *arguments).splitlines())


def write_floats(path: Path) -> None:
    """Series over three blocks, with late scrapes, gaps that end in a marker, and odd values."""
    rng = random.Random(7)
    with path.open("w") as out:
        for series in range(20):
            seconds = [second for second in range(START + series, END - 60, 15) if second % 4_000 > 20 * series]
            odd: list[object] = [None, "Infinity", 0.5, -2.25]
            values = [rng.choice(odd) if rng.random() < 0.02 else nth * series for nth in range(len(seconds))]
            times = [1_000 * second + rng.choice([0, 0, 0, 1, 9_000]) for second in seconds]
            labels = {"__name__": f"out:m{series % 3}", "Zone": f"é{series}"}
            print(json.dumps({"metric": labels, "values": values, "timestamps": times}), file=out)


def write_histograms(path: Path) -> None:
    """A counter that gains a bucket, is reset, changes its schema, ends, and goes on as a float."""
    values: list[object] = []
    for minute in range(200):
        n = minute % 70
        counts = [n, 2 * n] + [n] * (n > 30)
        shape = {"schema": 2 - minute // 150, "zero_threshold": 0.001, "positive_spans": [[-1, 1], [3, len(counts) - 1]]}
        values.append({**shape, "count": sum(counts) + n, "sum": n / 3, "zero_count": n, "positive_counts": counts})
    values += [None, 1, 2]
    times = [(START + 60 * minute) * 1_000 for minute in range(len(values))]
    path.write_text(json.dumps({"metric": {"__name__": "h"}, "values": values, "timestamps": times}))


def our_answer(expression: str, source: str | Path) -> Any:
    return json.loads(run("query", expression, source, *RANGE, "--step=70", "--format=json"))["data"]["result"]


def holds(what: str, verdict: bool) -> bool:
    print(f"{'ok  ' if verdict else 'FAIL'} {what}")
    return verdict


def check_our_blocks(work: Path) -> list[bool]:
    floats, histograms, data = work / "floats.jsonl", work / "histograms.jsonl", work / "ours"
    write_floats(floats)
    write_histograms(histograms)
    ours = converted(floats)
    run("convert", floats, histograms, "--format=tsdb", "-o", data)
    with prometheus(data) as url:
        remote = f"{url}/api/v1/read"
        verdicts = [
            agrees("Prometheus loads our blocks", stored(url), only(ours, lambda _: True), 0),
            agrees("remote read", converted(remote, *RANGE, f"--match={SELECTOR}"), ours, 0),
        ]
        theirs = query(url, "/api/v1/query_range", query="h", start=START, end=END, step=70)
        answers = [our_answer("h", source) for source in (histograms, data, remote)]
        verdicts.append(holds("histograms in our blocks, and by remote read", bool(theirs) and answers == [theirs] * 3))

        deletion = {"match[]": "out:m1", "start": START + 1_000, "end": START + 9_000}
        fetch(f"{url}/api/v1/admin/tsdb/delete_series?{urllib.parse.urlencode(deletion)}", b"")
        left = stored(url)
        verdicts.append(len(left) < len(only(ours, lambda _: True)))
        for what in ("its tombstones on our blocks", "its rewriting of our blocks"):
            verdicts.append(agrees(what, only(converted(data, f"--match={SELECTOR}"), lambda _: True), left, 0))
            fetch(f"{url}/api/v1/admin/tsdb/clean_tombstones", b"")
    return verdicts


def check_running_prometheus(work: Path) -> list[bool]:
    """Blocks of two seconds make the server compact, and cut its log, while we read."""
    data = work / "running"
    selector = '{__name__=~"up|prometheus_tsdb_.*_total"}'
    flags = ["--storage.tsdb.min-block-duration=2s", "--storage.tsdb.max-block-duration=18s"]
    verdicts: list[bool] = []
    with prometheus(data, *flags, scrapes_itself=True) as url:
        deadline = time.monotonic() + 120
        compactions = 0.0
        while compactions < COMPACTIONS and time.monotonic() < deadline:
            # A scrape is stamped with its start, and cannot take longer than its interval.
            end = math.floor(time.time()) - 2
            ours = only(converted(data, f"--match={selector}", f"--end={end}"), lambda _: True)
            theirs = from_matrix(query(url, "/api/v1/query", query=f"{selector}[1h]", time=end))
            if theirs and ours != theirs:
                return [agrees("the directory of a running Prometheus", ours, theirs, 0)]
            verdicts += [True] * bool(theirs)
            compactions = max((value for (labels, _), value in theirs.items() if "compactions_total" in labels and value), default=0)
        remote = [f"{url}/api/v1/read", "--start=now-1h", f"--end={end}"]
        head = only(converted(*remote, f"--match={selector}", "--replica-label=site"), lambda _: True)
        by_site = [len(converted(*remote, f"--match=up{{{matcher}}}")) for matcher in ('site="eu"', 'site=~"e."', 'site!=""', 'site!="eu"')]
    return [
        holds(f"the directory of a running Prometheus, {len(verdicts)} times over {compactions:.0f} compactions", compactions >= COMPACTIONS),
        agrees("its head, by remote read", head, theirs, 0),
        holds("matchers on its external label", by_site[0] > 0 and by_site == [by_site[0]] * 3 + [0]),
    ]


def check_victoria_metrics(work: Path) -> list[bool]:
    write_floats(work / "floats.jsonl")
    (work / "rules.yaml").write_text('groups: [{name: g, rules: [{record: "out:gaps", expr: "out:m1 % 5 < 3"}]}]')
    with victoria_metrics(work / "victoria") as url:
        # Only remote write carries markers.
        run("backfill", "--rules", work / "rules.yaml", work / "floats.jsonl", "-o", work / "sent", f"--remote-write={url}/api/v1/write")
        lines = run("convert", work / "floats.jsonl")
        fetch(f"{url}/api/v1/import", lines.encode())
        ours = {**from_lines(lines.splitlines()), **converted(work / "sent")}
        flushed(url, len(ours))
        export = f"{url}/api/v1/export"
        some = {at: value for at, value in ours.items() if '"out:m1"' in at[0] and START * 1_000 + 1 <= at[1] <= (START + 9_000) * 1_000}
        found = converted(export, "--match=out:m1", '--match={__name__=~".*m1"}', f"--start={START}.001", f"--end={START + 9_000}")
        return [
            agrees("VictoriaMetrics by URL", converted(export, *RANGE), ours, 1e-11),
            agrees("VictoriaMetrics by URL, a selection", found, some, 1e-11),
        ]


def main() -> int:
    with tempfile.TemporaryDirectory() as work:
        checks = (check_our_blocks, check_running_prometheus, check_victoria_metrics)
        verdicts = [verdict for check in checks for verdict in check(Path(work))]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
