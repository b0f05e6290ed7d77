"""Check the command against the real captures, rule files and planner files in the shared folder.

real_inputs.py BINARY SHARED
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml


def windrow(*arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.argv[1], *arguments], input=stdin, capture_output=True, text=True, check=False)


def rule_failures(shared: Path) -> list[str]:
    failures = []
    for path in sorted((shared / "real/rules").glob("*.yaml")):
        groups = yaml.safe_load(path.read_text())["spec"]["groups"]
        queries = [{"expr": str(rule["expr"])} for group in groups for rule in group["rules"]]
        compiled = windrow("plan", "/dev/stdin", stdin=json.dumps({"queries": queries}))
        print(f"{path.name}: {len(queries)} expressions")
        if compiled.returncode != 0:
            failures.append(f"{path.name}: {compiled.stderr}")
    return failures


def off_boundary_failures(shared: Path) -> list[str]:
    """A chain of minutes answers half past the minute only with raw data at hand."""
    plan, data = shared / "planner/plans/rate_chain.json", shared / "conformance/plans/datasets/services.jsonl"
    run: list[str | Path] = ["run", plan, data, "--time=1767226230"]
    streamed = windrow(*run, "--stream")
    if windrow(*run).returncode == 0 and streamed.returncode == 1 and "not a boundary" in streamed.stderr:
        return []
    return [f"{plan.name} off the minute: exit {streamed.returncode}: {streamed.stderr}"]


def capture_failures(shared: Path) -> list[str]:
    """The three forms of one capture give the same range functions."""
    failures = []
    for function in ("rate", "irate", "avg_over_time", "changes", "deriv", "count_over_time"):
        query = ["query", f"{function}(node_cpu_seconds_total[1m])", "--format=json", "--step=15s"]
        query += ["--start=1798168980", "--end=1798170300"]
        forms = ("node.dump.txt", "node.api.json", "node.jsonl")
        answers = {windrow(*query, shared / "real" / form).stdout for form in forms}
        if len(answers) != 1 or '"values"' not in answers.pop():
            failures.append(f"{function} differs between the forms of the capture")
    return failures


def backfill_failures(real: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        rules = [f"--rules={real}/rules/{name}.yaml" for name in ("node-exporter", "kube-prometheus")]
        flags = ["--start=1798168980", "--end=1798170300", "--interval=15s", "--format=jsonl", "--lossless"]
        runs = [
            windrow("backfill", *rules, *flags, "-o", f"{folder}/a", real / "node.dump.txt"),
            windrow("backfill", f"--rules={real}/rules/control-plane.yaml", "-o", f"{folder}/b", real / "node.jsonl"),
            windrow("backfill", f"--rules={real}/rules", "--alerts", "-o", f"{folder}/c", real / "node.jsonl"),
        ]
        compare = [real / "same_series.py", real / "node.backfill.jsonl", *Path(folder).glob("a/*.jsonl")]
        runs.append(subprocess.run([sys.executable, *compare], capture_output=True, text=True, check=False))
    return [f"backfill: {run.stdout}{run.stderr}" for run in runs if run.returncode != 0]


def main() -> int:
    shared = Path(sys.argv[2])
    failures = rule_failures(shared) + off_boundary_failures(shared) + capture_failures(shared)
    failures += backfill_failures(shared / "real")
    print(*failures, f"{len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
