"""Draw docs/performance.svg from the first table of docs/performance.md. Needs matplotlib."""

from __future__ import annotations

import re
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
ROW = re.compile(r"^\| `([\w-]+)` \|.*\| ([\d.]+)× \| (\d+)× \|$", re.MULTILINE)


def main() -> None:
    names, ratios, targets = zip(*ROW.findall((DOCS / "performance.md").read_text()), strict=True)
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "windrow"})
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(names, list(map(float, ratios)), color="#0072b2", label="measured")
    axes.bar_label(bars, [f"{ratio}×" for ratio in ratios], label_type="center", color="white")
    axes.scatter(list(map(float, targets)), names, marker="|", s=200, color="#d55e00", label="target", zorder=2)
    axes.set(xscale="log", xlim=(1, 200), xlabel="times the speed of the fastest peer")
    axes.invert_yaxis()
    axes.legend(loc="upper right")
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
