"""What Cargo knows of the package in the current folder.

crates.py features    print its features
crates.py document    run rustdoc on its library, with the dependencies that its tests were built with
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def manifest(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "Cargo.toml").read_text())


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked", "--all-features"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@dataclass
class Build:
    """A finished build of the workspace, which lets rustc compile further programs without Cargo."""

    metadata: dict[str, Any]
    libraries: dict[str, Path]  # by package id

    @staticmethod
    def of_workspace() -> Build:
        # Examples are selected so that the libraries have the features, and the company, of the tests.
        messages = cargo("build", "--quiet", "--workspace", "--lib", "--examples", "--message-format=json")
        libraries = {}
        for message in map(json.loads, messages.splitlines()):
            for file in map(Path, message.get("filenames", [])):
                if file.suffix == ".rlib" or "proc-macro" in message["target"]["kind"]:
                    libraries[message["package_id"]] = file
        return Build(json.loads(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple")), libraries)

    def flags(self, name: str, *, with_itself: bool) -> list[str]:
        """What rustc needs for a program that uses the dependencies of the package `name`."""
        package = next(package for package in self.metadata["packages"] if package["name"] == name)
        node = next(node for node in self.metadata["resolve"]["nodes"] if node["id"] == package["id"])
        crates = {dependency["name"]: dependency["pkg"] for dependency in node["deps"]}
        if with_itself:
            crates[name.replace("-", "_")] = package["id"]
        flags = [f"--edition={package['edition']}", f"-Ldependency={self.metadata['target_directory']}/debug/deps"]
        flags += [f"--extern={crate}={self.libraries[key]}" for crate, key in crates.items() if key in self.libraries]
        return flags + [f'--cfg=feature="{feature}"' for feature in package["features"]]


def document() -> int:
    package = manifest(Path())["package"]
    flags = Build.of_workspace().flags(package["name"], with_itself=False)
    with tempfile.TemporaryDirectory() as folder:
        command = ["rustdoc", "src/lib.rs", "--crate-type=lib", "--deny=warnings", f"--out-dir={folder}", *flags]
        return subprocess.run(
            command, env={**os.environ, "CARGO_PKG_VERSION": package["version"]}, check=False
        ).returncode


def main() -> int:
    if sys.argv[1] == "document":
        return document()
    print(*(feature for feature in manifest(Path())["features"] if feature != "default"))
    return 0


if __name__ == "__main__":
    sys.exit(main())
