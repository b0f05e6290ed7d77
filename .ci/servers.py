"""Prometheus and VictoriaMetrics on 127.0.0.1, for as long as a `with` block lasts."""

from __future__ import annotations

import json
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

STARTUP_SECONDS = 120
# A proxy from the environment cannot reach this machine's loopback.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url: str, body: bytes | None = None) -> bytes:
    with DIRECT.open(url, body, timeout=120) as reply:
        return bytes(reply.read())


def query(url: str, path: str, **parameters: object) -> Any:
    return json.loads(fetch(f"{url}{path}?{urllib.parse.urlencode(parameters)}"))["data"]["result"]


@contextmanager
def _serve(command: Callable[[str], list[str]], ready: str, folder: Path) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    log_path = folder.with_suffix(".log")
    with log_path.open("wb") as log, subprocess.Popen(command(address), stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while True:
                try:
                    fetch(f"http://{address}{ready}")
                    break
                except (urllib.error.URLError, ConnectionError):
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"the server did not start:\n{log_path.read_text()}") from None
                    time.sleep(0.1)
            yield f"http://{address}"
        finally:
            server.terminate()


def prometheus(folder: Path, *more_flags: str, scrapes_itself: bool = False) -> AbstractContextManager[str]:
    config = folder.with_suffix(".yml")
    flags = [f"--config.file={config}", f"--storage.tsdb.path={folder}", "--storage.tsdb.retention.time=100y"]
    flags += ["--web.enable-remote-write-receiver", "--web.enable-admin-api", "--enable-feature=native-histograms"]

    def command(address: str) -> list[str]:
        job = {"job_name": "itself", "scrape_interval": "100ms", "static_configs": [{"targets": [address]}]}
        config.write_text(json.dumps({"global": {"external_labels": {"site": "eu"}}, "scrape_configs": [job]} if scrapes_itself else {}))
        return ["prometheus", *flags, *more_flags, f"--web.listen-address={address}"]

    return _serve(command, "/-/ready", folder)


def victoria_metrics(folder: Path) -> AbstractContextManager[str]:
    flags = [f"-storageDataPath={folder}", "-retentionPeriod=100y", "-search.disableCache"]
    return _serve(lambda at: ["victoria-metrics", *flags, f"-httpListenAddr={at}"], "/health", folder)


def settled_export(url: str, selector: str) -> bytes:
    """The series of VictoriaMetrics, once it has made searchable all that it was sent."""
    sizes = [-2, -1]
    while sizes[-1] != sizes[-2]:
        fetch(f"{url}/internal/force_flush")
        time.sleep(1)
        lines = fetch(f"{url}/api/v1/export?{urllib.parse.urlencode({'match[]': selector})}")
        sizes.append(len(lines))
    return lines


def replay_command(url: str, rules: Path, start: int, end: int) -> list[str]:
    """vmalert's replay from and to one server, for an interval of 1m. It does not wait between rules, so none may read another."""
    times = [time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second)) for second in (start, end)]
    replay = [f"timeFrom={times[0]}", f"timeTo={times[1]}", "rulesDelay=0s", "disableProgressBar"]
    # With its default queue, it drops samples when they come faster than it sends them.
    writing = [f"url={url}", "maxQueueSize=1000000"]
    flags = [*(f"-replay.{flag}" for flag in replay), *(f"-remoteWrite.{flag}" for flag in writing)]
    # Unless it is told, release 1.79 asks for a point every five minutes, whatever the group's interval.
    flags += [f"-datasource.url={url}", "-datasource.queryStep=1m"]
    return ["vmalert", f"-rule={rules}", "-httpListenAddr=127.0.0.1:0", *flags]
