"""HTTP/2 on either leg, in each pairing with HTTP/1.1."""

import hashlib
import os
import socket
import threading

import h2.config
import h2.connection
import h2.errors
import h2.events
import h2.settings
import pytest

from faults import Clock
from harness import MEMORY_FACTOR, Response, peak_mebibytes, wait_until
from harness.process import TIMEOUT
from wire import Inside, read_head, read_rest, replying

HOST = "a.test"

NODE_ORIGIN = """
const pem = require("fs").readFileSync(process.argv[1]);
const server = require("http2").createSecureServer({key: pem, cert: pem, maxSessionMemory: 999});
server.on("stream", (stream, fields) => {
  stream.on("error", () => {});
  if (fields[":path"] == "/empty") return stream.respond({":status": 200}, {endStream: true});
  stream.respond({":status": 200, "x-cookie": fields.cookie ?? ""}, {waitForTrailers: true});
  if (fields[":path"] == "/endless") {
    const block = Buffer.alloc(1 << 16), fill = () => { while (stream.write(block)); };
    setTimeout(() => stream.session?.ping(() => require("fs").writeFileSync("pong", "")), 500);
    stream.on("drain", fill);
    return fill();
  }
  if (fields[":path"] == "/reset") return stream.write("part", () => stream.destroy(Error()));
  stream.on("wantTrailers", () => stream.sendTrailers({"grpc-status": "0"}));
  stream.pipe(stream);
});
server.listen(443, process.argv[2]);
"""


def echo_origin(world):
    """Speaks HTTP/2 and nothing else."""
    address = world.address_of(HOST)
    pem = world.write(world.home / "origin.txt", world.authority.issue(HOST))
    world.serve(address, 443, "node", "-e", NODE_ORIGIN, pem, address)


def scripted_origin(world, answer):
    """Calls `answer` with the h2 connection and the stream of each request."""
    def serve(connection):
        peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        peer.initiate_connection()
        while data := connection.recv(1 << 16):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    if answer(peer, event.stream_id, dict(event.headers)[b":path"]) == "hang":
                        return read_rest(connection)
            connection.sendall(peer.data_to_send())
    return world.tcp(HOST, 443, serve, tls=world.authority.server_context(HOST, alpn=["h2"]))


def succeed(peer, stream, _):
    peer.send_headers(stream, [(":status", "200")], end_stream=True)


class Client:
    def __init__(self, inside):
        self.socket = inside.tls(HOST, alpn="h2")
        assert self.socket.selected_alpn_protocol() == "h2"
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            header_encoding="utf-8", validate_outbound_headers=False,
            normalize_outbound_headers=False))
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.events = []

    def start(self, path, method="GET", fields=(), authority=HOST, end=True):
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [(":method", method), (":scheme", "https"),
                                      (":authority", authority), (":path", path), *fields], end)
        return stream

    def wait(self, stream, *kinds):
        while True:
            self.socket.sendall(self.h2.data_to_send())
            for event in self.events:
                if isinstance(event, kinds) and event.stream_id == stream:
                    self.events.remove(event)
                    return event
            data = self.socket.recv(1 << 16)
            assert data, "the connection ended"
            self.events += self.h2.receive_data(data)

    def status(self, stream):
        event = self.wait(stream, h2.events.ResponseReceived, h2.events.StreamReset)
        return dict(event.headers)[":status"] if hasattr(event, "headers") else "reset"


def test_each_stream_is_judged(world):
    origin = world.https(HOST)
    other = world.https("b.test")
    inside = Inside(world, "--allow", HOST, "--allow", "b.test", "--deny", f"{HOST}/no")
    client = Client(inside)
    streams = [client.start("/1", fields=[("cookie", "a=1"), ("cookie", "b=2")]),
               client.start("/no"), client.start("/", authority="b.test"),
               client.start("/", fields=[("host", "b.test")]),
               client.start("/", fields=[("x", "1")] * 300), client.start("/2", "POST")]
    assert [client.status(stream) for stream in streams] == "200 403 403 403 431 200".split()
    seen = {request.target: request.headers for request in origin.requests}
    assert seen == {"/1": {"host": HOST, "cookie": "a=1; b=2"},
                    "/2": {"host": HOST, "content-length": "0"}}
    other.assert_untouched()


def test_nothing_is_smuggled_into_http1(world):
    origin = world.https(HOST)
    inside = Inside(world, "--allow", HOST)
    for path, method, fields, body in [
        ("/", "GET", [("x", "1\r\nHost: b.test")], b""),
        ("/", "GET", [("x: 1\r\ny", "1")], b""),
        ("/ HTTP/1.1\r\nX: ", "GET", [], b""),
        ("/", "GET /other", [], b""),
        ("/", "POST", [("transfer-encoding", "chunked")], b"0\r\n\r\n"),
        ("/", "POST", [("content-length", "0")], b"GET /other HTTP/1.1\r\nHost: a.test\r\n\r\n"),
    ]:
        client = Client(inside)
        stream = client.start(path, method, fields, end=False)
        client.h2.send_data(stream, body, end_stream=True)
        assert client.status(stream) in ("reset", "400"), (path, method, fields)
    assert origin.requests == []


def test_both_ways_at_once_with_trailers(world):
    echo_origin(world)
    client = Client(Inside(world, "--allow", HOST))
    stream = client.start("/echo", "POST", [("te", "trailers")], end=False)
    for word in b"one", b"two":
        client.h2.send_data(stream, word)
        assert client.wait(stream, h2.events.DataReceived).data == word
    client.h2.end_stream(stream)
    assert client.wait(stream, h2.events.TrailersReceived).headers == [("grpc-status", "0")]


@pytest.mark.parametrize("client", ["--http1.1", "--http2"])
@pytest.mark.parametrize("origin", ["http1", "http2"])
def test_large_bodies_in_each_pairing(world, client, origin):
    if origin == "http2":
        echo_origin(world)
    else:
        world.https(HOST, lambda request: Response(request.body))
    data = os.urandom(24 << 20)
    world.write("in", data)
    world.devbox("run", "--allow", HOST, "curl", "-fsS", client, "-T", "in", "-o", "out",
                 f"https://{HOST}/echo", "--next", "-fsS", client, f"https://{HOST}/empty",
                 check=True)
    assert hashlib.md5((world.project / "out").read_bytes()).digest() == hashlib.md5(data).digest()


def test_cut_body_resets_the_stream(world):
    world.tcp(HOST, 443, replying(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na"),
              tls=world.authority.server_context(HOST))
    client = Client(Inside(world, "--allow", HOST))
    ending = client.wait(client.start("/"), h2.events.StreamReset, h2.events.StreamEnded)
    assert ending.error_code == h2.errors.ErrorCodes.INTERNAL_ERROR


@pytest.mark.parametrize("client", ["--http1.1", "--http2"])
def test_origins_reset_is_a_failure_for_the_client(world, client):
    echo_origin(world)
    result = world.devbox("run", "--allow", HOST, "curl", "-fsS", client, f"https://{HOST}/reset")
    assert result.returncode != 0
    assert world.logs()[0]["reason"] == "origin_closed"


def test_stalled_stream_stalls_no_other_and_its_reset_frees_the_origin(world):
    freed = threading.Event()

    def endless():
        try:
            while True:
                yield bytes(1 << 16)
        finally:
            freed.set()
    world.https(HOST, lambda request: Response(endless() if request.path == "/endless" else "ok"))
    inside = Inside(world, "--allow", HOST)
    client = Client(inside)
    stalled = client.start("/endless")
    client.wait(stalled, h2.events.DataReceived)
    assert client.wait(client.start("/quick"), h2.events.DataReceived).data == b"ok"
    client.h2.reset_stream(stalled)
    assert client.status(client.start("/quick")) == "200"
    wait_until(lambda: "client_closed" in [record["reason"] for record in world.logs()])


def test_stalled_downloads_take_bounded_memory_and_leave_the_origins_connection_working(world):
    echo_origin(world)
    inside = Inside(world, "--allow", HOST)
    client = Client(inside)
    client.wait(client.start("/endless"), h2.events.DataReceived)
    wait_until((world.project / "pong").exists)
    for stream in [client.start("/endless") for _ in range(40)]:
        client.wait(stream, h2.events.DataReceived)
    assert client.status(client.start("/empty")) == "200"
    assert peak_mebibytes(inside.process.pid) < 120 * MEMORY_FACTOR


def test_floods_end_their_own_connection_only(world):
    origin = world.https(HOST)
    inside = Inside(world, "--allow", HOST)
    resets = Client(inside)
    for _ in range(200):
        resets.h2.reset_stream(resets.start("/withdrawn"))
    assert resets.status(resets.start("/kept")) == "200"
    assert origin.connections < 50

    pings = Client(inside)
    pings.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    pings.socket.sendall(pings.h2.data_to_send())
    with pytest.raises(OSError):
        for _ in range(10000):
            pings.socket.sendall(b"\0\0\x08\x06\0\0\0\0\0pingping" * 1000)
    assert inside.get(HOST).status == 200


def test_streams_that_start_together_share_one_origin_connection(world):
    origin = scripted_origin(world, succeed)
    # They wait two seconds for the first one's dial.
    client = Client(Inside(world, "--allow", HOST, wrapper=Clock(world, slowness=20).prefix))
    streams = [client.start(f"/{number}") for number in range(50)]
    assert {client.status(stream) for stream in streams} == {"200"}
    assert origin.connections == 1


def test_stream_that_the_origin_refuses_unread_is_refused_to_the_client(world):
    refused = h2.errors.ErrorCodes.REFUSED_STREAM
    scripted_origin(world, lambda peer, stream, _: peer.reset_stream(stream, refused))
    client = Client(Inside(world, "--allow", HOST))
    stream = client.start("/", "POST", end=False)
    client.h2.send_data(stream, b"body", end_stream=True)
    ending = client.wait(stream, h2.events.StreamReset, h2.events.ResponseReceived)
    assert ending.error_code == refused


def test_origin_that_has_answered_and_reads_no_more_ends_the_stream(world):
    def answer(peer, stream, path):
        succeed(peer, stream, path)
        peer.reset_stream(stream)
    scripted_origin(world, answer)
    client = Client(Inside(world, "--allow", HOST))
    stream = client.start("/", "POST", end=False)
    assert client.status(stream) == "200"
    assert client.wait(stream, h2.events.StreamReset).error_code == h2.errors.ErrorCodes.NO_ERROR


def test_client_that_gives_up_on_a_dead_connection_gets_a_new_one(world):
    hung = threading.Event()

    def answer(peer, stream, path):
        if path != b"/hang":
            return succeed(peer, stream, path)
        hung.set()
        return "hang"
    scripted_origin(world, answer)
    client = Client(Inside(world, "--allow", HOST))
    for _ in range(2):
        assert client.status(client.start("/")) == "200"
    stream = client.start("/hang")
    client.socket.sendall(client.h2.data_to_send())
    assert hung.wait(TIMEOUT)
    client.h2.reset_stream(stream)
    client.socket.sendall(client.h2.data_to_send())
    wait_until(lambda: "client_closed" in [record["reason"] for record in world.logs()])
    assert client.status(client.start("/")) == "200"


def test_unread_refusals_crowd_out_no_request(world):
    world.https(HOST)
    inside = Inside(world, "--allow", HOST, "--deny", f"{HOST}/no",
                    wrapper=["prlimit", "--nofile=256"])
    client = Client(inside)
    client.h2.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 0})
    streams = [client.start("/no") for _ in range(100)]
    client.status(streams[-1])
    assert inside.get(HOST).status == 200


def test_body_cut_within_a_tls_record_resets_the_stream(world):
    def serve(connection):
        read_head(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\npart")
        os.write(connection.fileno(), b"\x17\3\3\0\x40half a record")
    world.tcp(HOST, 443, serve, tls=world.authority.server_context(HOST))
    client = Client(Inside(world, "--allow", HOST))
    ending = client.wait(client.start("/"), h2.events.StreamReset, h2.events.StreamEnded)
    assert isinstance(ending, h2.events.StreamReset)


@pytest.mark.parametrize("alert", [True, False])
def test_body_without_a_length_is_whole_only_with_the_closing_alert(world, alert):
    def serve(connection):
        replying(b"HTTP/1.1 200 OK\r\n\r\nbody")(connection)
        if alert:
            connection.unwrap()
    world.tcp(HOST, 443, serve, tls=world.authority.server_context(HOST))
    client = Client(Inside(world, "--allow", HOST))
    ending = client.wait(client.start("/"), h2.events.StreamReset, h2.events.StreamEnded)
    assert isinstance(ending, h2.events.StreamEnded) == alert


def test_no_content_loses_the_length_that_clients_would_refuse(world):
    world.tcp(HOST, 443, replying(b"HTTP/1.1 204 Done\r\nContent-Length: 4\r\n\r\n"),
              tls=world.authority.server_context(HOST))
    world.devbox("run", "--allow", HOST, "curl", "-fsS", "--http2", f"https://{HOST}/", check=True)


def test_status_below_100_becomes_502(world):
    scripted_origin(world, lambda peer, stream, _: peer.send_headers(
        stream, [(":status", "099")], end_stream=True))
    client = Client(Inside(world, "--allow", HOST))
    assert client.status(client.start("/")) == "502"


def test_origin_that_asks_for_http1_is_heard_by_the_client(world):
    required = h2.errors.ErrorCodes.HTTP_1_1_REQUIRED
    scripted_origin(world, lambda peer, stream, _: peer.reset_stream(stream, required))
    client = Client(Inside(world, "--allow", HOST))
    ending = client.wait(client.start("/"), h2.events.StreamReset, h2.events.ResponseReceived)
    assert ending.error_code == required


def test_curl_reads_every_refusal_of_a_small_upload(world):
    result = world.devbox("run", "--allow", f"GET {HOST}", "sh", "-c", f"""
        for each in $(seq 100); do
          curl -so/dev/null -dx -w '%{{http_code}}/%{{http_version}} ' https://{HOST}/
        done""")
    assert result.stdout == "403/2 " * 100
