"""Hold the results of `cargo bench --bench speed` against their targets.

    python3 benches/ratios.py [target/criterion]

Each figure is a ratio of medians from that run. Exits 1 if one misses its target.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

Times = dict[str, float]
# What is compared, the ratio, and the most that it may be.
Ratio = tuple[str, float, float]

# Real data often has these shapes, so they are held to a tighter target than the other variations.
COMMON_VARIATIONS = {("churn", "metricsql"), ("fleet", "odd-step"), ("fleet", "markers"), ("fleet", "resets")}


def load(folder: Path) -> Times:
    times = {}
    for path in folder.glob("*/*/new/benchmark.json"):
        median = json.loads(path.with_name("estimates.json").read_text())["median"]
        times[json.loads(path.read_text())["full_id"]] = median["point_estimate"] / 1e6
    return times


def group(times: Times, name: str) -> Times:
    prefix = f"{name}/"
    return {key.removeprefix(prefix): ms for key, ms in sorted(times.items()) if key.startswith(prefix)}


def windows(times: Times) -> Iterator[Ratio]:
    if rate := group(times, "rate"):
        yield "rate: slowest window / fastest", max(rate.values()) / min(rate.values()), 1.25
    for name in ("half-resets", "window"):
        members = group(times, name)
        for key, ms in members.items():
            if "1d" in key:
                most = 4 if "quantile" in key else 1.5
                yield f"{name}: {key} / 5m", ms / members[key.replace("1d", "5m")], most


def variations(times: Times) -> Iterator[Ratio]:
    members = group(times, "vary")
    for key, ms in members.items():
        if " " in key:
            family, name, size = key.split()
            most = 2 if (family, name) in COMMON_VARIATIONS else 3
            yield f"per sample and point: {name} / {family}", ms / float(size) / members[family], most
    for row, ms in group(times, "rows").items():
        yield f"two threads / one: {row}", ms / times[f"one-thread/{row}"], 1 / 1.6
        yield f"portable / detected: {row}", times[f"portable/{row}"] / ms, 3


def storage(times: Times) -> Iterator[Ratio]:
    members = group(times, "storage")
    for key, ms in members.items():
        shape, batch = key.split()
        if batch != "resident":
            yield f"storage in batches of {batch} / resident: {shape}", ms / members[f"{shape} resident"], 2


def pairs(times: Times) -> Iterator[Ratio]:
    apart = sum(ms for key, ms in group(times, "five").items() if key.startswith("apart"))
    times = {**times, "five/apart": apart}
    for top, bottom, most in (
        ("scale/series", "scale/base", 12),
        ("scale/samples", "scale/base", 12),
        ("five/together", "five/apart", 0.5),
        ("ingest/push-and-advance", "ingest/batch-evaluation", 4),
        ("replay/long-window", "replay/batch-evaluation", 4),
        ("hour/panes", "hour/raw", 0.1),
    ):
        if top in times and times.get(bottom):
            yield f"{top} / {bottom}", times[top] / times[bottom], most


def main() -> int:
    times = load(Path(sys.argv[1] if len(sys.argv) > 1 else "target/criterion"))
    ratios = [*windows(times), *variations(times), *storage(times), *pairs(times)]
    for what, ratio, most in ratios:
        print(f"{'ok  ' if ratio <= most else 'MISS'} {ratio:6.2f} (at most {most:.3g})  {what}")
    missed = sum(ratio > most for _, ratio, most in ratios)
    print(f"{len(ratios) - missed} of {len(ratios)} at target")
    return 1 if missed or not ratios else 0


if __name__ == "__main__":
    sys.exit(main())
