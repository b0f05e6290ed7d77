"""Check the command against the real rule files and planner files in the shared folder.

    real_inputs.py BINARY SHARED
"""

from __future__ import annotations

import json
import subprocess
import sys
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


def main() -> int:
    failures = rule_failures(Path(sys.argv[2])) + off_boundary_failures(Path(sys.argv[2]))
    print(*failures, f"{len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
