"""Compare what MetricsQL's conformance cases leave out with a running VictoriaMetrics.

    python3 .ci/metricsql_functions.py path/to/windrow

Needs victoria-metrics on the PATH.
"""

from __future__ import annotations

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from databases import agrees, from_matrix
from servers import fetch, query, victoria_metrics

START, STEP, POINTS = 1_700_006_400, 60, 200
END = START + STEP * (POINTS - 1)
MATH = "abs ceil deg exp floor ln log10 log2 rad round sgn sqrt"
ANGLES = "acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh"
DATES = "day_of_month day_of_week days_in_month hour minute month year"
QUERIES = [
    *(f"{name}(m)" for name in f"{MATH} {ANGLES}".split()),
    *(f"{name}({argument})" for name in DATES.split() for argument in ("", "m * 1e8")),
    *(f"round(m, {unit})" for unit in (0.001, 0.1, 0.25, 0.3, 2, 10, -0.5)),
    *(f"round(m * 1e4, {unit})" for unit in (7, 10, 250, 1e3)),
    "clamp(m, -1, 2)",
    "clamp(m, 2, -1)",
    "clamp_min(m, 0)",
    "clamp_max(m, 0)",
    'label_replace(m, "x", "$1-$1", "job", "(a|b)")',
    'label_replace(m, "job", "", "job", "a")',
    'label_join(m, "x", "/", "job", "none", "i")',
    'count_values("v", floor(m)) by (job)',
    'count_values("job", floor(m))',
    'any(m{i="0"}) by (job)',
    'count_values("job", floor(m)) without (job)',
    'absent(nothing{a="1"})',
    'absent(nothing{a="1"} offset 1m)',
    'absent_over_time(nothing{a="1"}[1m])',
    'label_replace(m, "x", "$1é-${1}é", "job", "(.*)")',
    "m offset 3m-1m",
    'sum(m{job="a"} > 99 or m{job="b"}) by (job) default 0',
    "median(m > 99) by (job) default 0",
    "count(m > 99) by (job) default 0",
    "sum(delta(m[1s]) > 99) default 1",
    'scalar(sum(m{job="a"} > 99 or m{job="b"}) by (job))',
    *(f"{left} < m" for left in ("-2", "(1 + 1)", "(1 < 2)", "pi()", "-pi()", "2s", "vector(2)", "scalar(2)")),
    *(f"{left} > {right}" for left in ("5", "time()") for right in ("m", "2", "pi()", "2s")),
    "sort(m)",
    "sort_desc(m)",
]


def series() -> bytes:
    draw, times = random.Random(1), [(START + STEP * point) * 1_000 for point in range(POINTS)]
    lines = (
        {"metric": {"__name__": "m", "job": job, "i": i}, "timestamps": times}
        | {"values": [round(draw.uniform(-9, 9), draw.randrange(4)) + 0.0 for _ in times]}
        for job in "ab"
        for i in "01"
    )
    return "\n".join(map(json.dumps, lines)).encode()


def main() -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as folder, victoria_metrics(Path(folder, "data")) as url:
        fetch(f"{url}/api/v1/import", series())
        fetch(f"{url}/internal/force_flush")
        # The server stores decimals, so its export is the input.
        stored = fetch(f"{url}/api/v1/export?match[]=m")
        for text in QUERIES:
            flags = ["--dialect=metricsql", "--format=json", f"--start={START}", f"--end={END}", f"--step={STEP}"]
            reply = subprocess.check_output([sys.argv[1], "query", *flags, "--", text, "-"], input=stored)
            ours = from_matrix(json.loads(reply)["data"]["result"])
            theirs = from_matrix(query(url, "/api/v1/query_range", query=text, start=START, end=END, step=STEP))
            failures += not agrees(text, ours, theirs, 1e-12)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
