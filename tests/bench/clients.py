"""The row that times real clients, for stalls that the load generator would not meet."""

import functools
import os
import time

from .jobs import put_at_a_distance
from .peers import FILES, ORIGIN, Bench
from .route import Route
from .table import Sample, interleave, show

_FAR = "far.bench.example"
_WITH_NAGLE = """import socket, ssl, sys
context = ssl.create_default_context()
for _ in range(5):
    with context.wrap_socket(socket.create_connection((sys.argv[1], 443)),
                             server_hostname=sys.argv[1]) as connection:
        connection.send(f"GET /small HTTP/1.1\\r\\nHost: {sys.argv[1]}\\r\\n\\r\\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
"""
_CURL = "curl -fsS -o /dev/null"
_WORK = {
    "curl, one request": _CURL + " $url/small",
    "wget, one request": "wget -qO /dev/null $url/small",
    "Python without TCP_NODELAY, 5 connections": "python3 nagle.py $host",
    "Node, 100 at once": """node -e 'for (let n = 0; n < 100; ++n)
        fetch(process.argv[1]).then(reply => reply.text())' $url/small""",
    "curl, 100 at once over HTTP/2": "curl -fsSZ --no-progress-meter $url/small?[1-100] >/dev/null",
    **{f"curl, {size} MiB {way} over {version}": f"{_CURL} {flag} {request}"
       for size in (1, 32) for version, flag in (("HTTP/1.1", "--http1.1"), ("HTTP/2", "--http2"))
       for way, request in (("down", f"$url/{size}"), ("up", f"-T {size} $url/upload"))},
}


def clients(bench: Bench) -> None:
    world = bench.world
    put_at_a_distance(bench, _FAR, bench.address)
    world.write("nagle.py", _WITH_NAGLE)
    for size in 1, 32:
        for directory in world.project, FILES:
            os.truncate(world.write(directory / str(size), ""), size << 20)

    def measure(command: str) -> Sample:
        sample = {}
        for place, host in ("near", ORIGIN), ("20 ms away", _FAR):
            for name in "direct", "devbox":
                # A new route has no connection to the origin and no certificate ready.
                route = bench.new_route(name)
                sample[f"{place}, {name}, ms"] = _time(route, host, command)
                route.close()
        return sample
    world.env["NODE_EXTRA_CA_CERTS"] = str(bench.origin_authority)
    show("Real clients, each the first of its run", "",
         interleave({title: functools.partial(measure, command)
                     for title, command in _WORK.items()}, bench.options.rounds), compare=False)


def _time(route: Route, host: str, command: str) -> float:
    start = time.monotonic()
    route.run(f"host={host} url=https://{host}; {command}")
    return (time.monotonic() - start) * 1e3
