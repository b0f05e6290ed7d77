"""Time `windrow backfill` beside promtool and vmalert, from stored data to stored result.

    PYTHONPATH=.ci python benches/backfill_peers.py path/to/windrow FOLDER

The rules are the twelve `cluster` queries of peers/speedup.py, evaluated every minute for a day. Each tool is timed from
start to exit, with the servers on the same machine, started beforehand. FOLDER gets about 500 MB. Needs prometheus,
promtool, victoria-metrics and vmalert on the PATH. Exits 1 if the results differ, or a ratio misses its target.
"""

from __future__ import annotations

import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from servers import fetch, prometheus, replay_command, settled_export, victoria_metrics

sys.path.insert(0, str(Path(__file__).parent / "peers"))
import speedup
from workloads import DAY, EPOCH_MS

WINDROW, FOLDER = sys.argv[1], Path(sys.argv[2])
RULES = FOLDER / "cluster-rules.yaml"
START, END = EPOCH_MS // 1_000, (EPOCH_MS + DAY) // 1_000 - 60
ROUNDS = 3


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def backfill(*arguments: str) -> list[str]:
    return [WINDROW, "backfill", f"--rules={RULES}", f"--start={START}", f"--end={END}", *arguments]


def converted(name: str, *flags: str) -> Path:
    source, path = FOLDER / "cluster.arrow", FOLDER / name
    if not source.exists():
        speedup.write(speedup.cluster(), source)
    if not path.exists():
        subprocess.run([WINDROW, "convert", source, "-o", path, *flags], check=True, capture_output=True)
    return path


def totals(lines: Iterable[bytes]) -> dict[str, float]:
    """The sum of each rule's finite values."""
    sums: dict[str, float] = {}
    for series in map(json.loads, lines):
        values = (float(value) for value in series["values"] if value is not None)
        name = series["metric"]["__name__"]
        sums[name] = sums.get(name, 0) + sum(filter(math.isfinite, values))
    return sums


def totals_of_blocks(folder: Path) -> dict[str, float]:
    command = [WINDROW, "convert", str(folder), "--format=jsonl", "-o", "-"]
    return totals(subprocess.run(command, check=True, capture_output=True).stdout.splitlines())


def verdict(what: str, rounds: list[tuple[float, float]], least: float, ours: dict[str, float], theirs: dict[str, float]) -> bool:
    ratio, their_seconds, our_seconds = statistics.median_low((a / b, a, b) for a, b in rounds)
    # Prometheus 2 treats the edges of windows and series otherwise. vmalert replays with range queries, in which a
    # pod's `pod_info` ends up to four minutes sooner than in the instant queries of a live rule.
    apart = max(abs(ours.get(name, 0) / total - 1) for name, total in theirs.items())
    print(f"{what}: {their_seconds:.2f} s / windrow {our_seconds:.2f} s = {ratio:.1f} (at least {least:g}); ", end="")
    print(f"the sums of {len(theirs)} rules differ by at most {apart:.2%}", flush=True)
    return ratio >= least and ours.keys() == theirs.keys() and apart < 0.03


def blocks_to_blocks(work: Path) -> bool:
    blocks = converted("cluster.blocks", "--format=tsdb")
    # Without compaction, it keeps the blocks that we read, and takes no core from us.
    with prometheus(shutil.copytree(blocks, work / "served"), "--storage.tsdb.max-block-duration=2h") as url:
        flags = [f"--url={url}", f"--start={START}", f"--end={END}", f"--output-dir={work / 'theirs'}"]
        theirs = seconds(["promtool", "tsdb", "create-blocks-from", "rules", "-q", *flags, str(RULES)])
        ours = [seconds(backfill("--format=tsdb", f"--output={work}/{nth}", f"{work}/served")) for nth in range(ROUNDS)]
    rounds = [(theirs, one) for one in ours]
    return verdict("blocks to blocks, promtool", rounds, 20, totals_of_blocks(work / "0"), totals_of_blocks(work / "theirs"))


def url_to_remote_write(work: Path) -> bool:
    with victoria_metrics(work / "loaded") as url:
        fetch(f"{url}/api/v1/import", converted("cluster.jsonl").read_bytes())
        settled_export(url, "pod_info")
    times: dict[str, list[float]] = {"vmalert": [], "windrow": []}
    results = {}
    for nth in range(ROUNDS):
        for tool, own in times.items():
            with victoria_metrics(shutil.copytree(work / "loaded", work / f"{tool}{nth}")) as url:
                settled_export(url, "pod_info")
                ours = ["--dialect=metricsql", f"--remote-write={url}/api/v1/write", f"{url}/api/v1/export"]
                commands = {"vmalert": replay_command(url, RULES, START, END), "windrow": backfill(f"--output={work}/{nth}", *ours)}
                own.append(seconds(commands[tool]))
                results[tool] = totals(settled_export(url, '{__name__=~"cluster:.+"}').splitlines())
    rounds = list(zip(times["vmalert"], times["windrow"], strict=True))
    return verdict("URL to remote write, vmalert", rounds, 2, results["windrow"], results["vmalert"])


def main() -> int:
    FOLDER.mkdir(parents=True, exist_ok=True)
    rows = [row for row in speedup.ROWS if row.dataset == "cluster"]
    rules = [{"record": row.name.replace("-", ":"), "expr": row.query} for row in rows]
    RULES.write_text(json.dumps({"groups": [{"name": "cluster", "interval": "1m", "rules": rules}]}))
    verdicts = []
    for comparison in (blocks_to_blocks, url_to_remote_write):
        with tempfile.TemporaryDirectory(dir=FOLDER) as work:
            verdicts.append(comparison(Path(work)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
