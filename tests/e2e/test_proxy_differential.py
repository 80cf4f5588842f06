"""Seeded comparisons: the proxy against real servers' parsers, and against `policy check`."""

import collections
import contextlib
import json
import posixpath
import random
import socket
import urllib.parse

import pytest

from harness import servers, wait_until
from wire import Inside, ask, read_rest, request

HOST = "a.test"

# With its lenient parser, which lets through the most that could be misread.
NODE_ORIGIN = """
require("http").createServer({insecureHTTPParser: true}, (request, response) => {
  const path = new URL("http://a.test/" + request.url.slice(1)).pathname;
  const line = JSON.stringify([request.method, request.url, path]) + "\\n";
  require("fs").appendFileSync(process.argv[1], line);
  request.on("error", () => {}).on("end", () => response.end("ok")).resume();
}).listen(80, process.argv[2]);
"""


def start_origin(world, kind):
    """Returns a function that lists each request so far: its method, target and path as served."""
    if kind == "h11":
        origin = world.http(HOST)
        return lambda: [[seen.method, seen.target,
                         posixpath.normpath(urllib.parse.unquote(seen.path))]
                        for seen in list(origin.requests)]
    address, log = world.address_of(HOST), world.write(world.home / "origin/seen", "")
    if kind == "node":
        world.serve(address, 80, "node", "-e", NODE_ORIGIN, log, address)
    else:
        servers.nginx(world, log.parent, address, 80, f"""
            log_format seen escape=json '["$request_method", "$request_uri", "$uri", "$request"]';
            server {{ listen {address}:80; access_log {log} seen; return 200 ok; }}""")

    def read():
        rows = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
        # nginx leaves the parts of a request line empty if it dislikes the target.
        return [[*f"{row[3]} ".split(" ")[:2], row[2]] if len(row) > 3 else row for row in rows]
    return read


HIDDEN = f"GET /admin HTTP/1.1\r\nHost: {HOST}\r\n\r\n"
FRAMINGS = [
    f"Content-Length: {len(HIDDEN)}", "Content-Length: 0", "Content-Length: 5",
    f"Content-Length: 0{len(HIDDEN)}", f"Content_Length: {len(HIDDEN)}",
    "Transfer-Encoding: chunked", "transfer-encoding:\tCHUNKED ", "Transfer-Encoding: identity",
    "Transfer_Encoding: chunked", "Transfer-Encoding: chunked, chunked",
    "Connection: Content-Length, Transfer-Encoding", "Expect: 100-continue",
    "Connection: upgrade\r\nUpgrade: h2c", "Connection: upgrade\r\nUpgrade: websocket",
]
BODIES = [HIDDEN, f"0\r\n\r\n{HIDDEN}", f"{len(HIDDEN):x};a=b\r\n{HIDDEN}\r\n0\r\nT: 1\r\n\r\n",
          f"0\r\n{HIDDEN}"]
SEGMENTS = ["admin", "%61dmin", "open", "open", "open", "..", "%2e%2e", ".", "", "..%2fadmin",
            "..\\admin"]
NOISE = ["\r", "\n", "\r\n", " ", "\t", "\0", "\v", ":", ";", ",", "0", ""]


def tricky_request(chance, number):
    path = "/".join(chance.choices(SEGMENTS, k=chance.randint(1, 3)))
    fields = "".join(field + "\r\n" for field in chance.sample(FRAMINGS, chance.randint(1, 2)))
    text = (f"{chance.choice(['GET', 'POST', 'HEAD'])} /{path}/{number} HTTP/1.1\r\n"
            f"Host: {HOST}\r\n{fields}\r\n{chance.choice(BODIES)}")
    if chance.random() < 0.5:
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(NOISE) + text[at + chance.randint(0, 1):]
    return text.encode()


def deliver(connection, data):
    with connection, contextlib.suppress(ConnectionError):
        connection.sendall(data)
        with contextlib.suppress(OSError):  # It may have been reset already.
            connection.shutdown(socket.SHUT_WR)
        read_rest(connection)


@pytest.mark.parametrize("kind", ["nginx", "node", "h11"])
def test_origin_sees_no_request_that_was_not_judged(world, kind):
    seen = start_origin(world, kind)
    chance = random.Random(kind)
    cases = [tricky_request(chance, number) for number in range(600)]
    inside = Inside(world, "--allow", HOST, "--deny", f"{HOST}/admin/**")
    for data in cases:
        deliver(inside.tcp(HOST, 80), data)
    assert ask(inside.tcp(HOST, 80), request(HOST, "/last")).status == 200
    allowed = [record for record in inside.finish() if record["decision"] == "allow"]
    wait_until(lambda: ["GET", "/last", "/last"] in seen())

    def denied_paths():
        return [path for _, _, path in seen() if path.split("/")[1:2] == ["admin"]]
    judged = collections.Counter((record["method"], record["path"]) for record in allowed)
    arrived = collections.Counter((method, target) for method, target, _ in seen())
    assert not arrived - judged
    assert arrived.total() > 100 and not denied_paths()

    # The same bytes do reach the denied path when nothing stands between.
    for data in cases[:100]:
        deliver(socket.create_connection((world.address_of(HOST), 80)), data)
    wait_until(denied_paths)


@pytest.mark.parametrize("seed", range(3))
def test_policy_check_agrees_with_the_proxy(world, seed):
    pick = random.Random(seed).choice
    hosts = ["a.test", "b.a.test", "b.test"]
    for host in hosts:
        world.http(host), world.https(host), world.https(host, port=8443)

    def rule():
        return (pick(["", "", "GET ", "PUT,HEAD "]) + pick(["", "", "https://", "http://"])
                + pick([*hosts, "*.test", "*.a.test"]) + pick(["", "", ":443", ":8443"])
                + pick(["", "/a/**", "/*/b", "/a*"]))
    world.policy({"network": {"mode": "all" if seed == 0 else "allow",
                              "allow": [rule() for _ in range(24)],
                              "deny": [rule() for _ in range(3)]}})
    inside = Inside(world)
    outcomes = set()
    for _ in range(40):
        method, host = pick(["GET", "PUT", "HEAD"]), pick(hosts)
        scheme, port = pick([("http", 80), ("https", 443), ("https", 8443)])
        target = pick(["/", "/a", "/a/b", "/A/b/", "/c/b?a", "/a/../c", "/c/%2e%2e/a", "//a"])
        url = f"{scheme}://{host}:{port}{target}"
        with inside.tcp(host, port) if scheme == "http" else inside.tls(host, port) as connection:
            reply = ask(connection, request(f"{host}:{port}", target, method))
        check = world.devbox("policy", "check", method, url)
        assert (reply.status, check.returncode) in [(200, 0), (403, 1)], (method, url, check)
        if reply.status == 403 and method != "HEAD":
            assert check.stdout.removeprefix("deny: ") in reply.text
        outcomes.add(reply.status)
    assert outcomes == {200, 403}
