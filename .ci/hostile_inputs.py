"""Check that the command refuses inputs that are too large, under a cap on memory and time.

    python3 .ci/hostile_inputs.py path/to/windrow

The tests hold the limits that small inputs reach. These need large files, or a process of their own. Decoders that
the command does not reach, such as that of partials, get their hostile inputs from fuzz/replay.
"""

from __future__ import annotations

import gzip
import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

HEAP_BYTES = 1 << 30
CPU_SECONDS = 30
MEBIBYTE = 1 << 20

# What is tried, the arguments, and a word that the refusal must hold.
Case = tuple[str, list[str], str]


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (HEAP_BYTES, HEAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def queries(folder: Path) -> Iterator[Case]:
    data = folder / "data"
    data.write_text("m 1 1700000000\n# EOF\n")
    for what, expr, word in (
        ("deep nesting", "(" * 100_000 + "m" + ")" * 100_000, "limit"),
        ("a long sum", "m" + "+m" * 100_000, "limit"),
        ("grids that multiply", "max_over_time(max_over_time(m[1y:1ms])[1y:1ms])", "limit"),
        ("a huge regular expression", 'm{a=~"((a{1000}){1000}){1000}"}', "regular expression"),
        ("a window beyond i64", "rate(m[292000000y] offset 292000000y)", "overflow"),
    ):
        (folder / "workload").write_text(json.dumps({"queries": [{"expr": expr}]}))
        yield what, ["run", str(folder / "workload"), str(data)], word
    doubling = ", ".join(f"t{level + 1} = t{level} + t{level}" for level in range(60))
    for what, expr in (
        ("templates that double", f"WITH (t0 = m, {doubling}) t60"),
        ("strings that double", f"WITH (t0 = 'a', {doubling}) t60"),
        ("labels that double", "WITH (f(q) = label_transform(q, '__name__', '.', '$0$0')) " + "f(" * 30 + "m" + ")" * 30),
    ):
        yield what, ["query", "--dialect=metricsql", expr, str(data)], "limit"
    yield "10^12 points", ["query", "m", str(data), "--start=0", "--end=1000000000", "--step=1ms"], "limit"


def files(folder: Path) -> Iterator[Case]:
    path = folder / "input"
    query = ["query", "m", str(path)]
    for what, start, word in (
        ("plain", b"", "no known format"),
        ("OpenMetrics", b'm 1 1700000000\nm{a="', "limit"),
        ("CSV", b"time,job,value\n1700000000,a,1\n1700000001,", "limit"),
        ("JSON", b'{"metric":{"a":"', "limit"),
    ):
        with path.open("wb") as out:
            out.writelines([start, *[b"a" * MEBIBYTE] * 1_024])
        yield f"a line of a gigabyte, {what}", query, word

    path.write_bytes(gzip.compress(bytes(64 * MEBIBYTE)) * 2_000)
    yield "gzip of 125 GiB", query, "limit"
    zeros = pa.repeat(0, MEBIBYTE)
    batch = pa.record_batch({"timestamp": zeros.cast(pa.timestamp("ms")), "m": zeros.cast(pa.float64())})
    with pa.ipc.new_file(path, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as ipc:
        for _ in range(100):
            ipc.write(batch)
    yield "Arrow of 1.6 GB", [*query, "--input-memory=500MB"], "limit"
    pq.write_table(pa.Table.from_batches([batch] * 100), path)
    yield "Parquet of 1.6 GB", [*query, "--input-memory=500MB"], "limit"


def checksum(data: bytes) -> bytes:
    """CRC-32C, as Prometheus's files hold it."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return (crc ^ 0xFFFFFFFF).to_bytes(4)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    """A field of Protobuf that holds bytes or a message."""
    return varint(number << 3 | 2) + varint(len(content)) + content


def frame(message: bytes) -> bytes:
    """A frame of a streamed reply of remote read."""
    return varint(len(message)) + checksum(message) + message


def histograms(folder: Path) -> Iterator[Case]:
    path = folder / "histograms"
    query = ["query", "h", str(path)]
    histogram = {"count": 1.0, "sum": 1.0, "positive_spans": [[0, 1_000_000]], "positive_counts": [0.0] * 1_000_000}
    path.write_text(json.dumps({"metric": {"__name__": "h"}, "timestamps": [1_700_000_000_000], "values": [histogram]}))
    yield "a million buckets in JSON", query, "bucket"

    histogram |= {"positive_spans": [[0, 0xFFFFFFFF]], "positive_counts": [1.0]}
    times = pa.array([1_700_000_000_000], pa.timestamp("ms"))
    pq.write_table(pa.table({"__name__": ["h"], "timestamp": times, "histogram": [histogram]}), path)
    yield "a bucket span of 4 billion in Parquet", query, "bucket"

    # One sample, no flags, a zero threshold and the schema 0; the ones then spell the largest number of bucket spans.
    chunk = b"\x00\x01\x00\x00\x7f" + b"\xff" * 64
    path.write_bytes(frame(field(1, field(2, b"\x18\x02" + field(4, chunk)))))
    yield "a chunk that claims 2^64 bucket spans", query, "offset"


def blocks(folder: Path) -> Iterator[Case]:
    (folder / "sample").write_text("m 1 1700000000\n# EOF\n")
    convert = [sys.argv[1], "convert", str(folder / "sample"), "--format=tsdb", "-o", str(folder / "block")]
    subprocess.run(convert, capture_output=True, check=True)
    [block] = (folder / "block").iterdir()
    query = ["query", "m", str(block)]

    # The table of symbols follows five bytes of header: its length, the number of symbols, those, and a checksum.
    index = (block / "index").read_bytes()
    end = 9 + int.from_bytes(index[5:9])
    symbols = b"\xff" * 4 + index[13:end]
    damaged = {
        "index": ("4 billion symbols", index[:9] + symbols + checksum(symbols) + index[end + 4 :]),
        "meta.json": ("a million levels", b'{"unknown":' + b"[" * MEBIBYTE),
        "tombstones": ("a number without an end", b"\x01\x30\xba\x30\x01" + b"\xff" * 999 + checksum(b"\xff" * 999)),
        "chunks/000001": ("a chunk of 32 GiB", (block / "chunks/000001").read_bytes()[:8] + varint(1 << 35) + bytes(64)),
    }
    for name, (what, content) in damaged.items():
        real = (block / name).read_bytes()
        (block / name).write_bytes(content)
        yield f"{what} in a block's {name}", query, name
        (block / name).write_bytes(real)


def databases(folder: Path) -> Iterator[Case]:
    (folder / "live/wal").mkdir(parents=True)
    record = pa.compress(bytes(256 * MEBIBYTE), "zstd", asbytes=True)
    (folder / "live/wal/00000000").write_bytes(b"\x11" + len(record).to_bytes(2) + checksum(record) + record)
    yield "a record of 256 MiB in the log", ["query", "m", str(folder / "live")], "limit"

    # Each frame is a series with a chunk of 65,535 equal samples, which take two bits each.
    chunk = b"\xff\xff" + bytes(16_394)
    (folder / "reply").write_bytes(frame(field(1, field(2, b"\x18\x01" + field(4, chunk)))) * 2_000)
    yield "a reply of remote read that decodes to 2 GB", ["query", "m", str(folder / "reply")], "limit"

    # In remote write 2.0, each series refers to its labels by their numbers among the symbols.
    request = b"".join(field(4, symbol) for symbol in (b"", b"a", b"a" * 8 * MEBIBYTE))
    request += field(5, field(1, b"\x01\x02")) * 1_000_000
    (folder / "request").write_bytes(pa.compress(request, "snappy", asbytes=True))
    yield "a million series that share a label of 8 MiB", ["query", "m", str(folder / "request")], "limit"

    (folder / "sparse").write_text("".join(f"m 1 {1_000_000_000_000 + 7_200_000 * nth}\n" for nth in range(20_001)))
    convert = ["convert", str(folder / "sparse"), "--format=tsdb", "-o", str(folder / "blocks")]
    yield "20,001 blocks", convert, "limit"

    points = ["query", "vector(1) + time()", str(folder / "sparse"), "--start=0", "--end=90000000", "--step=1"]
    yield "a result beyond the system's memory", points, "out of memory"


def is_refused(case: Case) -> bool:
    what, arguments, word = case
    command = [sys.argv[1], *arguments, "--threads=2"]
    run = subprocess.run(command, capture_output=True, text=True, check=False, preexec_fn=cap)
    is_ok = run.returncode == 1 and word in run.stderr
    print(f"{'ok  ' if is_ok else 'FAIL'} {what}: exit {run.returncode}, {run.stderr[:130]!r}", flush=True)
    return is_ok


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        families = (queries, files, histograms, blocks, databases)
        verdicts = [is_refused(case) for cases in families for case in cases(Path(folder))]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
