"""Passes pyarrow tables through the shared library: `python pyarrow_table.py libwindrow_c.so`."""

import ctypes as c
import json
import sys

import pyarrow as pa

library = c.CDLL(sys.argv[1])
library.windrow_last_error.restype = c.c_char_p
c.pythonapi.PyCapsule_GetPointer.restype = c.c_void_p
PROMQL, METRICSQL = 0, 1


class RunOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("start_ms", c.c_int64),
        ("end_ms", c.c_int64),
        ("step_ms", c.c_int64),
        ("mode", c.c_uint32),
        ("duplicates", c.c_uint32),
        ("memory_budget", c.c_size_t),
        ("timeout_ms", c.c_uint64),
        ("cancellation", c.c_void_p),
    )


def call(name, *arguments):
    if getattr(library, f"windrow_{name}")(*arguments) != 0:
        raise ValueError(library.windrow_last_error().decode())


def create(name, *arguments):
    handle = c.c_void_p()
    call(name, *arguments, c.byref(handle))
    return handle


def compiled(dialect, query):
    return create("plan_compile", dialect, c.byref(c.c_char_p(query.encode())), c.c_size_t(1))


def run(plan, table, uses_starts=False):
    """The rows at 0 s and 60 s, and the first warning. It frees the plan."""
    capsule = table.__arrow_c_stream__()
    stream = c.c_void_p(c.pythonapi.PyCapsule_GetPointer(c.py_object(capsule), b"arrow_array_stream"))
    series, executor = create("series_from_stream", stream), create("executor_new", c.c_size_t(2))
    call("executor_use_start_timestamps", executor, c.c_bool(uses_starts))
    options = RunOptions(size=c.sizeof(RunOptions), end_ms=60_000, step_ms=60_000)
    answer = create("executor_run", executor, plan, series, c.byref(options))

    out, warning = (c.c_void_p * 5)(), c.c_char_p()
    call("answer_to_stream", answer, c.c_size_t(0), out)
    call("answer_warning", answer, c.c_size_t(0), c.byref(warning))
    text = warning.value
    for kind, handle in {"answer": answer, "executor": executor, "series": series, "plan": plan}.items():
        getattr(library, f"windrow_{kind}_free")(handle)
    result = pa.RecordBatchReader._import_from_c(c.addressof(out)).read_all()
    result.validate(full=True)
    return result.to_pylist(), text


def refusal(table):
    plan = compiled(PROMQL, "m")
    try:
        run(plan, table)
    except ValueError as error:
        library.windrow_plan_free(plan)
        return str(error)
    raise AssertionError("the table was read")


def samples(strings, unit):
    """Three counters, out of order and in sliced batches, with a row that is no sample."""
    rows = [
        ("cut off", "c", 1, 1.0),
        ("api", "a", 60_000, 220.0),
        ("api", "b", 30_000, 1000.0),
        (None, "c", 30_000, 500.0),
        ("api", "a", 45_000, None),
        ("api", "a", 30_000, 160.0),
        ("api", "b", 60_000, 1030.0),
        (None, "c", 60_000, 501.0),
    ]
    jobs, instances, times, values = zip(*rows, strict=True)
    table = pa.table(
        {
            "__name__": ["m"] * len(rows),
            "job": pa.array(jobs, strings),
            "instance": instances,
            "timestamp": pa.array(times, pa.timestamp("ms")).cast(pa.timestamp(unit, "UTC")),
            "value": values,
        }
    )
    return pa.Table.from_batches(table.slice(1).to_batches(max_chunksize=3))


def check_histograms():
    """pyarrow infers wider integers and fewer fields than a result has."""
    histogram = {"count": 4, "sum": 9.0, "positive_spans": [{"offset": 1, "length": 2}], "positive_counts": [1, 3]}
    columns = {"__name__": ["h"], "timestamp": [60_000], "start_timestamp": [30_000], "value": pa.nulls(1, pa.float64())}
    table, query = pa.table({**columns, "histogram": [histogram]}), "increase(h[1m])"
    assert run(compiled(PROMQL, query), table) == ([], None)
    (row,), _ = run(compiled(PROMQL, query), table, uses_starts=True)
    assert row["value"] == [None, None] and row["histogram"][0] is None
    assert {field: row["histogram"][1][field] for field in histogram} == histogram
    assert "zeroCount" in refusal(pa.table({**columns, "histogram": [{**histogram, "zeroCount": 1}]}))
    pairs = pa.table({**columns, "histogram": [{**histogram, "positive_spans": [[1, 2]]}]})
    assert run(compiled(PROMQL, query), pairs, uses_starts=True) == ([row], None)
    assert "h has an invalid histogram" in refusal(pa.table({**columns, "histogram": [{**histogram, "schema": 9}]}))


def main():
    allocated = pa.total_allocated_bytes()
    sums = [{"job": "api", "value": [None, 180.0]}, {"job": None, "value": [None, 2.0]}]
    for strings in (pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())):
        for unit in ("ms", "us", "ns"):
            assert run(compiled(PROMQL, "sum by (job) (increase(m[1m]))"), samples(strings, unit)) == (sums, None)

    table = samples(pa.string(), "ms")
    assert run(compiled(METRICSQL, "sum(range_over_time(m))"), table) == ([{"value": [None, 91.0]}], None)
    assert run(compiled(PROMQL, "m"), table.slice(0, 0)) == ([], None)
    assert b"le" in run(compiled(PROMQL, "histogram_quantile(0.5, m)"), table)[1]

    node = {"id": 0, "value_type": "float", "op": {"number": 7}}
    plan = {"wire_version": 1, "dag": {"nodes": [node], "roots": [0]}, "query_texts": ["7"]}
    assert run(create("plan_from_json", json.dumps(plan).encode()), table) == ([{"value": [7.0, 7.0]}], None)

    rows = table.combine_chunks().to_struct_array().chunk(0)
    masked = pa.StructArray.from_arrays(rows.flatten(), table.column_names, mask=pa.array([False] * 6 + [True]))
    assert "null rows" in refusal(pa.chunked_array([rows, masked]))

    check_histograms()
    del table, rows, masked
    assert pa.total_allocated_bytes() == allocated, "a batch was not released"


if __name__ == "__main__":
    main()
