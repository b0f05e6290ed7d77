"""Run each command of the manual that works on the files in examples/, and follow each link.

python3 .ci/manual.py path/to/windrow
"""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMAND = re.compile(r"^(?:\$ )?(?:windrow|cargo run --release --) (.*)", re.MULTILINE)


def failed_commands(page: Path, windrow: Path) -> Iterator[str]:
    for block in re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text(), re.DOTALL):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "examples").symlink_to(ROOT / "examples")
            for line in COMMAND.findall(block.replace("\\\n", "")) if "examples/" in block else []:
                print(f"{page.name}: windrow {line}", flush=True)
                command = [str(windrow), *shlex.split(line, comments=True)]
                run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
                if run.returncode != 0:
                    yield f"{page.name}: {run.stderr}"


def broken_links(page: Path) -> Iterator[str]:
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            yield f"{page.name}: no {name}#{anchor}"


def main() -> int:
    pages, windrow = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], Path(sys.argv[1]).resolve()
    failures = [failure for page in pages for failure in (*failed_commands(page, windrow), *broken_links(page))]
    failures += [failure for page in ROOT.glob("integrations/*/README.md") for failure in broken_links(page)]
    print(*failures, f"{len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
