"""Time a quantile of summed rates over native histograms, and how that time grows.

    python benches/native_histograms.py NEW RELEASED FOLDER

RELEASED is the command built from commit 09868dd. FOLDER holds what peers/workloads.py and peers/histograms.py
wrote. The timed region is that of `windrow bench`. Exits 1 if the answer is wrong, or a ratio misses its target.
"""

from __future__ import annotations

import itertools
import math
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "peers"))
from histograms import QUERY, SERIES, SPAN_MS, STEP_MS
from speedup import ROWS, Row, bench

ROUNDS = 3
# What Prometheus 3.14 answers.
POINTS, SUM = 2_520, 446.0746115203457

QUANTILE = Row("histograms", "histograms", QUERY, SPAN_MS, STEP_MS, target=2.5)

# A command, and the row that it runs.
Run = tuple[str, Row]


def convert(windrow: str, folder: Path, dataset: str, series: int) -> None:
    """Writes the first `series` as Arrow, which loads faster."""
    with (folder / "histograms.jsonl").open("rb") as lines:
        content = b"".join(itertools.islice(lines, series))
    subprocess.run([windrow, "convert", "-", "-o", folder / f"{dataset}.arrow"], input=content, check=True)


def compare(what: str, top: Run, bottom: Run, most: float, folder: Path) -> bool:
    rounds = [[bench(*run, folder)["median_ms"] for run in (top, bottom)] for _ in range(ROUNDS)]
    ratio, top_ms, bottom_ms = statistics.median_low((a / b, a, b) for a, b in rounds)
    print(f"{top_ms:7.1f} ms / {bottom_ms:6.1f} ms = {ratio:5.2f} (at most {most:g})  {what}", flush=True)
    return ratio <= most


def main() -> int:
    new, released, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    convert(new, folder, "histograms", SERIES)
    convert(new, folder, "few-histograms", SERIES // 10)
    answer = bench(new, QUANTILE, folder)
    print(f"{answer['points']} points, sum {answer['sum']}")
    if answer["points"] != POINTS or not math.isclose(answer["sum"], SUM, rel_tol=1e-12):
        return 1

    floats = next(row for row in ROWS if row.name == "fleet-sum-rate")
    few = replace(QUANTILE, dataset="few-histograms")
    verdicts = [
        compare("histograms / the release's fleet-sum-rate", (new, QUANTILE), (released, floats), QUANTILE.target, folder),
        compare("ten times the series", (new, QUANTILE), (new, few), 12, folder),
    ]
    for function in ("rate", "sum_over_time"):
        long, short = (replace(QUANTILE, query=f"sum by (op) ({function}(h[{window}]))") for window in ("3h", "5m"))
        verdicts.append(compare(f"{function}: a window of 3h / 5m", (new, long), (new, short), 1.5, folder))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
