"""Hold `windrow backfill` to the tools that it replaces, and run the manual's command for each database.

    python3 .ci/rule_engines.py path/to/windrow

Needs prometheus, promtool, victoria-metrics and vmalert on the PATH.
"""

from __future__ import annotations

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from databases import SELECTOR, Samples, agrees, from_lines, from_matrix, key, only
from servers import fetch, prometheus, query, replay_command, settled_export, victoria_metrics

WINDROW = Path(sys.argv[1]).resolve()
MANUAL = Path(__file__).resolve().parent.parent / "docs" / "backfill.md"
MINUTES = 90

# Prometheus 2 includes a window's left edge, so no window here has a sample on that edge.
ALERTING_RULES: list[dict[str, Any]] = [
    {"record": "doubled", "expr": "heat * 2"},
    {"record": "last_cold", "expr": "timestamp(heat < 2) or last_cold"},
    {"alert": "AtOnce", "expr": "heat > 6"},
    {"alert": "Held", "expr": "doubled > 6", "for": "3m", "labels": {"oven": "{{ $labels.oven }}!", "hall": "any"}},
    {"alert": "Kept", "expr": "heat > 4", "for": "90s", "keep_firing_for": "150s"},
    {"alert": "KeptWhole", "expr": "max_over_time(heat[90s]) > 7", "keep_firing_for": "2m"},
    {"alert": "Valued", "expr": "10 ^ (3 * heat - 12)", "for": "1m", "labels": {"v": "{{ $value }} {{- $labels }}"}},
    {"alert": "Gone", "expr": 'absent(heat{oven="0"})', "for": "1m"},
    {"alert": "Many", "expr": 'count(ALERTS{alertstate="firing",alertname="Kept"}) > 1', "for": "2m"},
    {"alert": "LongHot", "expr": "time() - last_cold > 300"},
]

# vmalert 1.79 replays with range queries, and keeps no `exported_` label. So every window is given, and no label clashes.
RECORDING_RULES: list[dict[str, Any]] = [
    {"record": "out:rate", "expr": "sum by (job) (rate(m[5m]))", "labels": {"site": "%{SITE}"}},
    {"record": "out:increase", "expr": "increase(m[1h])"},
    {"record": "out:share", "expr": "rate(m[10m]) / on (job) group_left sum by (job) (rate(m[10m]))"},
    {"record": "out:peak", "expr": "WITH (r = rate(m[2m])) max by (job) (r > 0.5)"},
    {"record": "out:median", "expr": 'label_uppercase(quantile_over_time(0.5, m[30m]), "job")'},
]


def write_rules(path: Path, rules: list[dict[str, Any]]) -> None:
    path.write_text(json.dumps({"groups": [{"name": "test", "interval": "1m", "rules": rules}]}))


def windrow(work: Path, *arguments: str) -> None:
    subprocess.run([WINDROW, *arguments], cwd=work, check=True, capture_output=True)


def backfill(work: Path, *arguments: str) -> Samples:
    with tempfile.TemporaryDirectory() as out:
        windrow(work, "backfill", "--rules=rules.yaml", "--format=jsonl", "--lossless", "-o", out, *arguments)
        return from_lines(line for file in Path(out).glob("*.jsonl") for line in file.read_text().splitlines())


def selector_of(labels: dict[str, str]) -> str:
    return "{" + ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items()) + "}"


def check_alerts(work: Path) -> bool:
    """Has `promtool test rules` expect, at every minute, exactly the series that we wrote for it."""
    generator = random.Random(21)
    series = []
    for oven in range(4):
        values: list[int | None] = [5]
        for _ in range(MINUTES):
            step = min(9, max(0, (values[-1] or 5) + generator.choice([-3, -1, 0, 0, 1, 3])))
            values.append(None if generator.random() < (0.6 if values[-1] is None else 0.08) else step)
        series.append(({"__name__": "heat", "oven": str(oven), "hall": "north"}, values))
    times = [minute * 60_000 for minute in range(MINUTES + 1)]
    lines = (json.dumps({"metric": labels, "timestamps": times, "values": values}) for labels, values in series)
    (work / "heat.jsonl").write_text("\n".join(lines))
    write_rules(work / "rules.yaml", ALERTING_RULES)
    ours = only(backfill(work, "--alerts", "--chunk=7m", "heat.jsonl"), lambda _: True)

    def expected(ms: int) -> dict[str, Any]:
        samples = [{"labels": selector_of(json.loads(at[0])), "value": value} for at, value in ours.items() if at[1] == ms]
        return {"expr": '{__name__=~".+",__name__!="heat"}', "eval_time": f"{ms}ms", "exp_samples": samples}

    inputs = [
        {"series": selector_of(labels), "values": " ".join("stale" if value is None else str(value) for value in values)}
        for labels, values in series
    ]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [expected(ms) for ms in times]}
    (work / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "evaluation_interval": "1m", "tests": [test]}))
    run = subprocess.run(["promtool", "test", "rules", "test.yaml"], cwd=work, capture_output=True, text=True, check=False)
    written = [json.loads(labels) for labels, _ in ours]
    fired = {labels["alertname"] for labels in written if labels.get("alertstate") == "firing"}
    is_same = run.returncode == 0 and fired == {rule["alert"] for rule in ALERTING_RULES if "alert" in rule}
    print(f"{'ok  ' if is_same else 'FAIL'} promtool test rules: {len(ours)} samples of {len(fired)} alerting rules")
    if not is_same:
        print(run.stdout[:2_000], run.stderr[:2_000])
    return is_same


def manuals_commands(heading: str) -> tuple[str, int]:
    """The first commands under a heading of the manual, and their `--start` in seconds."""
    script = MANUAL.read_text().split(f"# {heading}\n")[1].split("```sh\n")[1].split("```")[0]
    start = datetime.fromisoformat(re.findall(r"--start (\S+)", script)[0])
    return script, int(start.replace(tzinfo=UTC).timestamp())


def run_script(script: str, work: Path) -> None:
    environment = os.environ | {"PATH": f"{work}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    (work / "windrow").symlink_to(WINDROW)
    subprocess.run(["bash", "-euc", script], cwd=work, env=environment, check=True, stdout=subprocess.DEVNULL)


def write_counters(path: Path, start: int) -> None:
    """Ten hours around `start`."""
    generator = random.Random(start)
    with path.open("w") as out:
        for number in range(6):
            times = range((start - 7_200) * 1_000 + 700 * number + 1, (start + 28_800) * 1_000, 15_000)
            values = [0]
            for _ in times[1:]:
                values.append(0 if generator.random() < 0.002 else values[-1] + generator.randrange(20))
            labels = {"__name__": "m", "job": f"j{number % 2}", "instance": f"i{number}"}
            print(json.dumps({"metric": labels, "timestamps": list(times), "values": values}), file=out)


def check_prometheus(work: Path) -> bool:
    script, start = manuals_commands("Prometheus")
    write_counters(work / "m.jsonl", start)
    write_rules(work / "rules.yaml", [{"record": "out:rate", "expr": "sum by (job) (rate(m[5m]))"}])
    data = work / "data"
    windrow(work, "convert", "m.jsonl", "--format=tsdb", "-o", str(data))
    with prometheus(data):
        run_script(script.replace("/var/lib/prometheus", str(data)), work)
    with prometheus(data) as url:
        grid = {"start": start, "end": start + 9 * 3_600, "step": 60}
        stored = from_matrix(query(url, "/api/v1/query_range", query="out:rate", **grid))
        live = query(url, "/api/v1/query_range", query="sum by (job) (rate(m[5m]))", **grid)
    expected = {(key(json.loads(at[0]) | {"__name__": "out:rate"}), at[1]): value for at, value in from_matrix(live).items()}
    # Prometheus 2 extrapolates the end of a series otherwise.
    stored, expected = ({at: v for at, v in side.items() if at[1] <= (start + 28_800) * 1_000} for side in (stored, expected))
    return agrees("the manual's command for Prometheus", stored, expected, 1e-9)


def check_victoria_metrics(work: Path) -> bool:
    script, start = manuals_commands("VictoriaMetrics")
    write_counters(work / "m.jsonl", start)
    write_rules(work / "rules.yaml", RECORDING_RULES)
    end = start + 7 * 3_600
    os.environ["SITE"] = "quay"
    results = []
    for tool in ("windrow", "vmalert"):
        with victoria_metrics(work / f"for-{tool}") as url:
            fetch(f"{url}/api/v1/import", (work / "m.jsonl").read_bytes())
            settled_export(url, "m")
            if tool == "windrow":
                run_script(script.replace("http://127.0.0.1:8428", url), work)
            else:
                subprocess.run(replay_command(url, work / "rules.yaml", start, end), check=True, capture_output=True)
            samples = only(from_lines(settled_export(url, SELECTOR).splitlines()), lambda _: True)
            results.append({at: value for at, value in samples.items() if at[1] <= end * 1_000})
    return agrees("the manual's command for VictoriaMetrics, beside vmalert's replay", results[0], results[1], 1e-9)


def main() -> int:
    verdicts = []
    for check in (check_alerts, check_prometheus, check_victoria_metrics):
        with tempfile.TemporaryDirectory() as work:
            verdicts.append(check(Path(work)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
