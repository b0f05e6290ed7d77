"""Check that programs written against each release still compile, and that the API has only grown.

    releases.py workspace     in the project's root
    releases.py datafusion    in integrations/datafusion

Each release's examples, tests and API listing are in tests/releases/*/programs.tar.gz. Its examples are
run. Its tests are only compiled, since they also hold to what is not promised, such as the wording of messages.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from api_growth import breaks
from crates import Build, manifest

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = {"workspace": [".", "kernels", "tsdb"], "datafusion": ["integrations/datafusion"]}


def enabled_by(features: dict[str, list[str]], feature: str) -> set[str]:
    """The feature, and all of the package's features that it turns on."""
    return {feature}.union(*(enabled_by(features, other) for other in features.get(feature, []) if other in features))


def lost_features(released: Path, current: Path) -> Iterator[str]:
    old, new = (manifest(folder).get("features", {}) for folder in (released, current))
    for feature in old:
        kept = enabled_by(new, feature) & new.keys()
        for lost in sorted(enabled_by(old, feature) - kept):
            yield f"the feature {feature} no longer gives {lost}"


def broken_programs(released: Path, build: Build, *, runs_examples: bool) -> Iterator[str]:
    flags = [*build.flags(manifest(released)["package"]["name"], with_itself=True), "--cap-lints=allow"]
    # Cargo would set these. The tests that read them are not run.
    variables = [f"CARGO_BIN_EXE_{binary['name']}" for binary in manifest(released).get("bin", [])]
    environment = {**os.environ, **dict.fromkeys([*variables, "CARGO_MANIFEST_DIR"], str(released))}

    def succeeds(*command: str | Path) -> bool:
        return subprocess.run(command, cwd=released, env=environment, check=False).returncode == 0

    program = released / "program"
    for source in sorted([*released.glob("examples/*.rs"), *released.glob("tests/*/main.rs")]):
        name = source.relative_to(released)
        print(name, flush=True)
        is_example = name.parts[0] == "examples"
        is_run = is_example and runs_examples
        kind = [] if is_example else ["--test"]
        if not succeeds("rustc", source, "-o", program, "--emit=link" if is_run else "--emit=metadata", *kind, *flags):
            yield f"{name} no longer compiles"
        elif is_run and not succeeds(program):
            yield f"{name} fails"


def failures(release: Path, part: str, build: Build) -> Iterator[str]:
    if part == "workspace":
        yield from breaks((release / "docs/api.txt").read_text(), (ROOT / "docs/api.txt").read_text())
    for folder in PACKAGES[part]:
        # A package may be younger than the release.
        if not (release / folder).exists():
            continue
        yield from lost_features(release / folder, ROOT / folder)
        # DataFusion's example needs a running cluster.
        yield from broken_programs(release / folder, build, runs_examples=part == "workspace")


def main() -> int:
    build = Build.of_workspace()
    archives = sorted(ROOT.glob("tests/releases/*/programs.tar.gz"))
    found = [] if archives else ["tests/releases has no release"]
    for archive in archives:
        with tempfile.TemporaryDirectory() as folder, tarfile.open(archive) as programs:
            programs.extractall(folder, filter="data")
            found += [f"{archive.parent.name}: {failure}" for failure in failures(Path(folder), sys.argv[1], build)]
    print(*found, f"{len(found)} failed", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
