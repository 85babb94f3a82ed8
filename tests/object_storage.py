"""An S3 server on loopback, behind a link that can be slow, be watched and fail on order.

The server is moto's. Its buckets are public, so each object also has a plain http:// URL.
"""

import contextlib
import json
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote

from moto.server import create_backend_app
from werkzeug.serving import DechunkedInput
from werkzeug.test import Client

FAULTS = ("stall", "stall midway", "cut", "503")
_CHUNK = 1 << 20
_SIGNED = {"Authorization": "AWS key:secret"}


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes | memoryview


_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"
_BUSY = Response(503, {"Content-Length": str(len(_SLOW_DOWN))}, _SLOW_DOWN)


@dataclass
class Request:
    method: str
    key: str
    """As `bucket/path`. A listing has the bucket alone."""
    range: str | None
    target: str
    """The path and the query, as they were spelled."""
    sent: int = 0
    """Bytes of the response's body, so far."""


class ObjectStorage(ThreadingHTTPServer):
    """Serves within a `with` block, from threads of this process.

    Each response starts `latency` seconds after its request, and a connection carries at most
    `rate` bytes a second.

    moto takes milliseconds for a request, and copies a whole object for each range of it. Lest a
    benchmark measure that, with `remember` the link keeps what moto has sent for a whole object or
    a listing, and answers reads from it until the next write. Latency and rate apply as before.
    """

    request_queue_size = 1024

    def __init__(self, latency=0.0, rate=float("inf"), remember=False):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.latency, self.rate, self.remember = latency, rate, remember
        self.endpoint = f"127.0.0.1:{self.server_port}"
        self._moto = Client(create_backend_app("s3"), use_cookies=False)
        self._lock, self._released = threading.Lock(), threading.Event()
        self._remembered, self._open = {}, 0
        self.reset()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self.shutdown()
        self.server_close()

    def create_bucket(self, name):
        reads = ["s3:GetObject", "s3:HeadObject"]  # moto has an action of its own for HEAD.
        public = {"Effect": "Allow", "Principal": "*", "Action": reads}
        policy = {"Statement": [public | {"Resource": f"arn:aws:s3:::{name}/*"}]}
        self.put(name, b"")
        self.put(f"{name}?policy", json.dumps(policy).encode())

    def put(self, key, content):
        """Stores an object at once, and uncounted."""
        response = self.answer("PUT", f"/{key}", _SIGNED, content)
        assert response.status < 300, response

    def s3_url(self, key):
        options = f"scheme=http&endpoint_override={self.endpoint}&region=us-east-1"
        return f"s3://key:secret@{key}?{options}"

    def http_url(self, key):
        return f"http://{self.endpoint}/{key}"

    def requests(self, method="*", key="*"):
        """How many requests each key has had. Both arguments are glob patterns."""
        return Counter(request.key for request in self._matching(method, key))

    def bytes_sent(self, method="*", key="*"):
        return sum(request.sent for request in self._matching(method, key))

    def fail(self, fault, times=1, key="*/*"):
        """Orders one of `FAULTS` for the next GETs that match. A stall lasts until `release`."""
        assert fault in FAULTS, fault
        with self._lock:
            self._orders += [(key, fault)] * times

    def release(self):
        """Lets the responses that are stalled now go on."""
        released, self._released = self._released, threading.Event()
        released.set()

    def reset(self):
        """Forgets the counts and the orders, and ends the stalls."""
        self.log, self.most_open, self._orders = [], 0, []
        self.release()

    def fault_for(self, request):
        for order in self._orders if request.method == "GET" else ():
            if fnmatchcase(request.key, order[0]):
                self._orders.remove(order)
                return order[1]
        return None

    def answer(self, method, target, headers, body=b""):
        if method not in ("GET", "HEAD"):
            response = self._ask_moto(method, target, headers, body)
            self._remembered = {}
            return response
        remembered = self.remember and self._from_memory(target, headers)
        return remembered or self._ask_moto(method, target, headers)

    def _from_memory(self, target, headers):
        """None for what is left to moto: conditions that may fail, and ranges that can't be met."""
        remembered = self._remembered
        if target not in remembered:
            remembered[target] = self._ask_moto("GET", target, _SIGNED)
        whole = remembered[target]
        conditions = {(n.lower(), v) for n, v in headers.items() if n.lower().startswith("if-")}
        if conditions - {("if-match", whole.headers.get("ETag"))}:
            return None
        if whole.status != 200 or "Range" not in headers:
            return whole
        size = len(whole.body)
        match re.findall(r"^bytes=(\d*)-(\d*)$", headers["Range"]):
            case [("", count)] if count:
                start, stop = max(size - int(count), 0), size
            case [(first, last)] if first:
                start, stop = int(first), min(int(last or size) + 1, size)
            case _:
                return None
        if start >= stop:
            return None
        part = {
            "Content-Length": str(stop - start),
            "Content-Range": f"bytes {start}-{stop - 1}/{size}",
        }
        return Response(206, whole.headers | part, memoryview(whole.body)[start:stop])

    def _ask_moto(self, method, target, headers, body=b""):
        sent = {n: v for n, v in headers.items() if n.lower() != "transfer-encoding"}
        found = self._moto.open(target, self.http_url(""), method=method, headers=sent, data=body)
        headers = {"ETag" if n.lower() == "etag" else n.title(): v for n, v in found.headers}
        return Response(found.status_code, {"Content-Length": "0"} | headers, found.data)

    def _matching(self, method, key):
        return [r for r in self.log if fnmatchcase(r.method, method) and fnmatchcase(r.key, key)]

    @contextlib.contextmanager
    def _opened(self, request):
        """Counts a request, and gives its fault and the event that would end its stall."""
        with self._lock:
            released = self._released
            fault = self.fault_for(request)
            self.log.append(request)
            self._open += 1
            self.most_open = max(self.most_open, self._open)
        try:
            yield fault, released
        finally:
            with self._lock:
                self._open -= 1


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # A client may hang up at any time.
            super().handle()

    def respond(self):
        link, due = self.server, time.monotonic() + self.server.latency
        key = unquote(self.path.partition("?")[0]).strip("/")
        request = Request(self.command, key, self.headers["Range"], self.path)
        with link._opened(request) as (fault, released):
            asked = (self.command, self.path, self.headers, self._body())
            status, headers, body = _BUSY if fault == "503" else link.answer(*asked)
            body = memoryview(b"" if self.command == "HEAD" else body)
            if fault == "stall":
                released.wait()
            _sleep_until(due)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            midway = len(body) // 2 if fault else len(body)
            self._send(body[:midway], request)
            if fault == "cut":
                self.close_connection = True
                return
            if fault == "stall midway":
                released.wait()
            self._send(body[midway:], request)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = respond

    def _body(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            return DechunkedInput(self.rfile).read()
        return self.rfile.read(int(self.headers["Content-Length"] or 0))

    def _send(self, body, request):
        started = time.monotonic()
        for start in range(0, len(body), _CHUNK):
            chunk = body[start : start + _CHUNK]
            _sleep_until(started + (start + len(chunk)) / self.server.rate)
            request.sent += len(chunk)
            self.wfile.write(chunk)


def _sleep_until(moment):
    if (seconds := moment - time.monotonic()) > 0:
        time.sleep(seconds)
