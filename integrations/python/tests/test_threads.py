"""The GIL, Ctrl-C and forks."""

import json
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy
import pyarrow
import pytest
import windrow_promql as windrow

pytestmark = pytest.mark.filterwarnings("ignore::windrow_promql.WindrowWarning", "ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def interruptible():
    """A job in the background starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, signal.SIG_DFL if before is None else before)


@contextmanager
def export_server(before_reply):
    """The URL of a server in this process, which can answer only while the GIL is free."""

    class Export(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            before_reply(self.headers)
            body = json.dumps({"metric": {"__name__": "m"}, "timestamps": [1000], "values": [7]}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Export) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/api/v1/export"
        finally:
            server.shutdown()


def total(data):
    return windrow.query("sum(m_total)", data, time="2025-01-01T00:00:10Z").to_arrow()["value"].to_pylist()


def test_a_url_is_read_without_the_gil():
    tenants = []
    with export_server(lambda headers: tenants.append(headers["X-Scope-OrgID"])) as url:
        result = windrow.query("m", url, time=2, headers={"X-Scope-OrgID": "team"})
    assert result.to_arrow()["value"].to_pylist() == [7] and set(tenants) == {"team"}


def test_ctrl_c_stops_a_wait_for_a_server(table):
    has_ended = threading.Event()

    def interrupt_and_hang(_):
        os.kill(os.getpid(), signal.SIGINT)
        has_ended.wait()

    with export_server(interrupt_and_hang) as url:
        try:
            with pytest.raises(KeyboardInterrupt):
                windrow.query("m", url, time=2)
            assert total(table) == [30]
        finally:
            has_ended.set()


@pytest.mark.parametrize("is_query", [True, False])
def test_ctrl_c_stops_an_evaluation(table, is_query):
    # Each of a million windows is gone through whole, which would take hours.
    timestamps = numpy.arange(1_000_000).astype("datetime64[s]")
    values = numpy.random.default_rng(1).random(len(timestamps))
    timer = threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            if is_query:
                samples = pyarrow.table({"timestamp": timestamps, "m": values})
                windrow.query("mad_over_time(m[10d])", samples, step=1, dialect="metricsql")
            else:
                windrow.rollup("mad_over_time", timestamps, values, window="10d", step=1, dialect="metricsql")
    finally:
        timer.cancel()
    assert total(table) == [30]


def test_threads_share_a_dataset(table):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, [windrow.load(table)] * 20)) == [[30]] * 20


def test_a_forked_child_gets_threads_of_its_own(table):
    assert total(table) == [30]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(total, [table]).get(timeout=120) == [30]
