"""Hold the DuckDB extension and the Python package against their targets, on `sum by (op) (rate(m[1h]))` of `week`.

    python hosts.py duckdb FOLDER EXTENSION
    python hosts.py python FOLDER WINDROW

FOLDER has the datasets of workloads.py, and WINDROW is the command, which times the library. The contestants take
turns, and each time is a median. Every answer is checked against NumPy's. Exits 1 if a target is missed.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
from peers import DuckDB, Polars, checksum, reference, samples
from workloads import QUERIES, load

QUERY = next(query for query in QUERIES if query.id == "week-rate-1h")
ROUNDS = 5
# As in peers.py, each repeats its query after a first run. That one is shown apart: after a pause, DuckDB has given
# its buffers back to the system, and pays for them again.
REPEATS = 7

# Each gives the values of the answer.
Contestants = dict[str, Callable[[], Any]]
# What is compared, the ratio, and the least that it may be.
Target = tuple[str, float, float]


def race(folder: Path, contestants: Contestants) -> dict[str, float]:
    """The milliseconds that each takes."""
    count, total = reference(samples(folder, "week"), QUERY)
    for name, run in contestants.items():
        found = checksum(run())
        if found[0] != count or not math.isclose(found[1], total, rel_tol=1e-9):
            sys.exit(f"{name} gave {found}, not {(count, total)}")
    times: dict[str, list[float]] = {name: [] for name in contestants}
    firsts: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(ROUNDS):
        for name, run in contestants.items():
            firsts[name].append(milliseconds(run))
            times[name] += [milliseconds(run) for _ in range(REPEATS)]
    medians = {name: statistics.median(own) for name, own in times.items()}
    for name, ms in medians.items():
        print(f"{ms:9.2f} ms  {name} (after a pause {statistics.median(firsts[name]):.2f})")
    return medians


def milliseconds(run: Callable[[], Any]) -> float:
    started = time.perf_counter()
    run()
    return (time.perf_counter() - started) * 1000


def peer_plans(peer: Any) -> Contestants:
    def of(plan: str) -> Callable[[], Any]:
        return lambda: peer.run(QUERY, plan)["y"].to_numpy()

    return {f"plain: {plan}": of(plan) for plan in peer.plans(QUERY)}


def best_plain(times: dict[str, float]) -> float:
    return min(ms for name, ms in times.items() if name.startswith("plain"))


def in_duckdb(folder: Path, extension: Path, threads: int) -> list[Target]:
    import duckdb

    table = samples(folder, "week")
    db = duckdb.connect(config={"threads": threads, "allow_unsigned_extensions": True})
    db.load_extension(str(extension.resolve()))
    db.register("numbered", table)
    db.register("labelled", pa.table(load(folder, "week")))
    # The first table is that of the plain SQL, whose labels are numbers and whose times start at zero.
    db.execute("""CREATE TABLE samples AS FROM numbered;
        CREATE TABLE lists AS SELECT op, list(t ORDER BY t) AS t, list(v ORDER BY t) AS v FROM samples GROUP BY series, op;
        CREATE TABLE m AS FROM labelled""")
    rate = f"'rate', '{QUERY.window_ms}ms'"
    from_zero = f"0, {QUERY.end_ms - QUERY.start_ms}, {QUERY.step_ms}"
    grid = f"{QUERY.start_ms}, {QUERY.end_ms}, {QUERY.step_ms}"

    def values(sql: str) -> Callable[[], Any]:
        return lambda: db.sql(sql).to_arrow_table()["value"].to_numpy()

    def summed(call: str, rows: str) -> Callable[[], Any]:
        points = f"SELECT op, unnest({call}) AS point FROM {rows}"
        return values(f"SELECT op, point.timestamp, sum(point.value) AS value FROM ({points}) GROUP BY ALL")

    times = race(
        folder,
        {
            **peer_plans(DuckDB(table, threads)),
            "aggregate": summed(f"promql_rollup(t, v, {rate}, {from_zero})", "samples GROUP BY series, op"),
            "lists": summed(f"promql_rollup_list(t, v, {rate}, {from_zero})", "lists"),
            "aggregate, by strings": summed(
                f"promql_rollup(timestamp, value, {rate}, {grid})", "m GROUP BY instance, op"
            ),
            "whole query, by strings": values(f"FROM windrow.promql('m', '{QUERY.expression}', {grid})"),
        },
    )
    return [
        (f"plain SQL / {name}", best_plain(times) / times[name], least)
        for name, least in [("aggregate", 2), ("lists", 20)]
    ]


def in_python(folder: Path, command: Path, threads: int) -> list[Target]:
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    peer = Polars(samples(folder, "week"), threads)
    import windrow_promql

    warnings.simplefilter("ignore", windrow_promql.WindrowNote)
    path = folder / "week.arrow"
    frame = peer.pl.read_ipc(path)
    strings = frame.cast({name: peer.pl.String for name in ("__name__", "op", "instance")})
    dataset = windrow_promql.load(path)
    grid: dict[str, Any] = {"start": QUERY.start_ms // 1000, "end": QUERY.end_ms // 1000, "step": QUERY.step_ms // 1000}

    def of(data: Any) -> Callable[[], Any]:
        return lambda: windrow_promql.query(QUERY.expression, data, **grid).to_polars()["value"].to_numpy()

    times = race(
        folder, {**peer_plans(peer), "frame": of(frame), "frame of strings": of(strings), "loaded": of(dataset)}
    )

    flags = [f"--{name}={value}" for name, value in grid.items()] + [f"--threads={threads}", "--format=json"]
    library, repeated = [], []
    for _ in range(ROUNDS * REPEATS):
        report = subprocess.run([command, "bench", QUERY.expression, path, *flags], capture_output=True, check=True)
        library.append(json.loads(report.stdout)["median_ms"])
        repeated.append(
            statistics.median(milliseconds(lambda: dataset.query(QUERY.expression, **grid)) for _ in range(15))
        )
    library_ms, repeated_ms = statistics.median(library), statistics.median(repeated)
    print(f"{library_ms:9.2f} ms  the library\n{repeated_ms:9.2f} ms  loaded, not converted")
    return [
        ("library / loaded", library_ms / repeated_ms, 1 / 1.5),
        ("Polars / frame", best_plain(times) / times["frame"], 1),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("host", choices=["duckdb", "python"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("built", type=Path)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()
    targets = (in_duckdb if args.host == "duckdb" else in_python)(args.folder, args.built, args.threads)
    for what, ratio, least in targets:
        print(f"{'ok  ' if ratio >= least else 'MISS'} {ratio:6.2f} (at least {least:.3g})  {what}")
    met = sum(ratio >= least for _, ratio, least in targets)
    print(f"{met} of {len(targets)} at target")
    return 0 if met == len(targets) else 1


if __name__ == "__main__":
    sys.exit(main())
