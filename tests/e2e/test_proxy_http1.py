"""HTTP/1.1 through the proxy: what must pass whole, and what must not pass at all."""

import contextlib
import hashlib
import http.client
import os
import socket
import ssl
import threading

import pytest

from harness import MEMORY_FACTOR, Response, peak_mebibytes, proxy_pid, wait_until
from harness.process import TIMEOUT
from wire import (PROXY, Inside, Reply, ask, meanwhile, read_head, read_rest, read_until, replying,
                  request, reset)

HOST = "a.test"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKED = "Transfer-Encoding: chunked\r\n"


def raw_origin(world, serve):
    return world.tcp(HOST, 443, serve, tls=world.authority.server_context(HOST))


def test_each_request_is_judged_and_origin_connections_are_shared(world):
    origin = world.https(HOST)
    inside = Inside(world, "--allow", f"GET,HEAD {HOST}/open/**")
    connection = inside.tls(HOST)
    assert ask(connection, request(HOST, "/open/1")).status == 200
    assert ask(connection, request(HOST, "/closed")).status == 403
    assert ask(connection, request(HOST, "/open/2", "POST", "Content-Length: 1\r\n") + b"x"
               ).status == 403
    assert ask(connection, request(HOST, "/closed", "HEAD")).status == 403
    assert ask(connection, request(HOST, "/open/3", "HEAD")).headers["Content-Length"] != "0"
    assert inside.get(HOST, "/open/4").status == 200
    assert [seen.target for seen in origin.requests] == ["/open/1", "/open/3", "/open/4"]
    assert origin.connections == 1


def test_requests_sent_ahead_are_each_judged(world):
    origin = world.https(HOST)
    connection = Inside(world, "--allow", HOST, "--deny", f"{HOST}/no").tls(HOST)
    connection.sendall(request(HOST, "/1") + request(HOST, "/no")
                       + request(HOST, "/2", fields="Connection: close\r\n"))
    statuses = [part[:3] for part in read_rest(connection).split(b"HTTP/1.1 ")[1:]]
    assert statuses == [b"200", b"403", b"200"]
    assert [seen.target for seen in origin.requests] == ["/1", "/2"]


def test_path_rule_holds_under_every_reading_and_paths_travel_unchanged(world):
    origin = world.https(HOST)
    inside = Inside(world, "--allow", HOST, "--deny", f"{HOST}/admin/**")
    for target in ("/admin", "/admin/x", "//admin/x", "/x/../admin/x", "/%61dmin/x", "/./admin",
                   "/x/%2e%2e/admin/x", "/x/..%2fadmin/x", "/admin?x", "/admin#x",
                   f"https://{HOST}/admin"):
        assert inside.get(HOST, target).status in (400, 403), target
    origin.assert_untouched()
    assert inside.get(HOST, "/@scope%2fname//x?q=%2e+").status == 200
    assert origin.requests[0].target == "/@scope%2fname//x?q=%2e+"


def test_ambiguous_framing_is_refused(world):
    origin = world.https(HOST)
    inside = Inside(world, "--allow", HOST)
    cases = [
        ("Content-Length: 4\r\n" + CHUNKED, b"0\r\n\r\n"),
        (CHUNKED + "Content-Length: 4\r\n", b"0\r\n\r\n"),
        ("Content-Length: 1\r\nContent-Length: 2\r\n", b"ab"),
        ("Content-Length: +1\r\n", b"a"),
        ("Transfer-Encoding: gzip\r\n", b""),
        ("Transfer-Encoding: chunked, gzip\r\n", b"0\r\n\r\n"),
        ("Transfer-Encoding : chunked\r\n", b"0\r\n\r\n"),
        ("Transfer-Encoding:\r\n chunked\r\n", b"0\r\n\r\n"),
        ("X: 1\nContent-Length: 1\r\n", b"a"),
        (f"Host: {HOST}\r\n", b""),
        (CHUNKED, b"0x1\r\na\r\n0\r\n\r\n"),
        (CHUNKED, b"1\r\nab\r\n0\r\n\r\n"),
        (CHUNKED, b"1;a\nb\r\n0\r\n\r\n"),
    ]
    for fields, body in cases:
        connection = inside.tls(HOST)
        reply = ask(connection, request(HOST, "/", "POST", fields) + body + request(HOST, "/next"))
        assert reply.status == 400, (fields, body)
        assert read_rest(connection) == b""
    assert origin.requests == []


def test_head_limits(world):
    origin = world.https(HOST)
    inside = Inside(world, "--allow", HOST)
    for fields, status in [(f"X: {'a' * 60000}\r\n", 200), (f"X: {'a' * 66000}\r\n", 431),
                           ("X: 1\r\n" * 255, 200), ("X: 1\r\n" * 256, 431)]:
        assert ask(inside.tls(HOST), request(HOST, fields=fields)).status == status
    assert inside.get(HOST, "/" + "a" * 66000).status == 414
    assert len(origin.requests) == 2
    assert "head_too_large" in [record["reason"] for record in inside.finish()]


def test_connection_fields_stay_behind(world):
    origin = world.http(HOST)
    fields = ("Connection: Upgrade, HTTP2-Settings, X-Hop, Content-Length\r\nUpgrade: h2c\r\n"
              "HTTP2-Settings: AA\r\nX-Hop: 1\r\nProxy-Authorization: a\r\nX-Kept: 1\r\n"
              "Content-Length: 2\r\n")
    connection = Inside(world, "--allow", HOST).tcp(*PROXY)
    assert ask(connection, request(HOST, f"http://{HOST}?q", "PUT", fields) + b"hi").status == 200
    (seen,) = origin.requests
    assert seen.headers == {"host": HOST, "x-kept": "1", "content-length": "2"}
    assert (seen.target, seen.body) == ("/?q", b"hi")


def test_full_url_becomes_the_target_and_host_that_it_means(world):
    origin = world.http(HOST, port=8080)
    connection = Inside(world, "--allow", f"{HOST}:8080").tcp(*PROXY)
    assert ask(connection, request(HOST, f"http://{HOST}:8080", "OPTIONS")).status == 200
    assert [(seen.target, seen.headers["host"]) for seen in origin.requests] == [
        ("*", f"{HOST}:8080")]


def test_old_client_keeps_its_connection_to_an_origin_but_not_to_a_proxy(world):
    world.http(HOST)
    inside = Inside(world, "--allow", HOST)
    rest = b" HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
    assert ask(inside.tcp(HOST, 80), b"GET /" + rest).headers["Connection"] == "keep-alive"
    assert ask(inside.tcp(*PROXY), b"GET http://a.test/" + rest).headers["Connection"] == "close"


def test_upload_with_continue_chunks_and_trailers(world):
    def serve(connection):
        read_head(connection)
        connection.sendall(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
                           b"HTTP/1.1 100 Continue\r\n\r\n")
        body = read_until(connection, b"Sum: 1\r\n\r\n")
        connection.sendall(b"HTTP/1.1 200\r\n%s\r\n%x\r\n%s\r\n0\r\nDone: yes\r\n\r\n"
                           % (CHUNKED.encode(), len(body), body))
    raw_origin(world, serve)
    connection = Inside(world, "--allow", HOST).tls(HOST)
    connection.sendall(request(HOST, "/", "PUT", CHUNKED + "Expect: 100-continue\r\n"))
    assert read_head(connection) == b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    assert read_head(connection) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(b"02;note=x\r\nhi\r\n0\r\nHost: b.test\r\nSum: 1\r\n\r\n")
    assert b"2\r\nhi\r\n0\r\nSum: 1\r\n" in read_until(connection, b"0\r\nDone: yes\r\n\r\n")


def test_event_stream_arrives_as_it_is_sent_and_outlives_the_head_time_out(world):
    go_on = threading.Event()

    def events():
        yield b"data: one\n\n"
        go_on.wait(TIMEOUT)
        yield b"data: two\n\n"
    world.https(HOST, lambda _: Response(events()))
    inside = Inside(world, "--allow", HOST)
    stream, slow = inside.tls(HOST), inside.tls(HOST)
    stream.sendall(request(HOST))
    read_until(stream, b"data: one\n\n")
    (unfinished,) = world.logs()
    assert (unfinished["host"], unfinished["decision"]) == (HOST, "allow")

    slow.sendall(b"GET / HTTP/1.1\r\nHo")
    assert Reply(slow).status == 408
    go_on.set()
    read_until(stream, b"data: two\n\n")


def test_large_bodies_stream_both_ways_in_flat_memory(world):
    block, count = os.urandom(1 << 20), 192

    def echo(connection):
        read_head(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (count << 20))
        while data := connection.recv(1 << 20):
            connection.sendall(data)
    world.tcp(HOST, 80, echo)
    inside = Inside(world, "--allow", HOST)
    connection = inside.tcp(HOST, 80)
    connection.sendall(request(HOST, "/", "PUT", f"Content-Length: {count << 20}\r\n"))
    sent, received = hashlib.md5(), hashlib.md5()

    def upload():
        for _ in range(count):
            connection.sendall(block)
            sent.update(block)
    with meanwhile(upload):
        response = http.client.HTTPResponse(connection)
        response.begin()
        while data := response.read(1 << 20):
            received.update(data)
    assert sent.digest() == received.digest()
    assert peak_mebibytes(inside.process.pid) < 64 * MEMORY_FACTOR
    (record,) = inside.finish()
    assert record["bytes_up"] == record["bytes_down"] == count << 20


def test_client_that_does_not_read_holds_the_origin_back(world):
    sent = []

    def flood(connection):
        read_head(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        connection.settimeout(1)
        total = 0
        try:
            while total < 1 << 30:
                total += connection.send(bytes(1 << 16))
        finally:
            sent.append(total)
    raw_origin(world, flood)
    connection = Inside(world, "--allow", HOST).tls(HOST)
    connection.sendall(request(HOST))
    assert wait_until(lambda: sent)[0] < 128 << 20


@pytest.mark.parametrize("answer", [
    b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n",
    b"HTTP/1.1 200 OK\r\n\r\npart",
])
def test_cut_body_is_not_passed_as_whole(world, answer):
    cut = threading.Event()

    def serve(connection):
        replying(answer)(connection)
        cut.wait(TIMEOUT)
        reset(connection)
    world.tcp(HOST, 80, serve)
    inside = Inside(world, "--allow", HOST)
    connection = inside.tcp(HOST, 80)
    connection.sendall(request(HOST))
    response = http.client.HTTPResponse(connection)
    response.begin()
    cut.set()
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        response.read()
    assert inside.finish()[0]["reason"] == "origin_closed"


def test_body_that_ends_with_its_connection_keeps_the_manner_of_the_close(world):
    def serve(connection):
        announce = b"/announced" in read_head(connection)
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nbody")
        if announce:
            connection.unwrap()
    raw_origin(world, serve)
    inside = Inside(world, "--allow", HOST)
    assert inside.get(HOST, "/announced").body == b"body"
    with pytest.raises(ssl.SSLError):
        inside.get(HOST, "/silent")

    # A client that leaves TLS to the proxy would take a plain close for the end.
    assert ask(inside.tcp(*PROXY), request(HOST, f"https://{HOST}/announced")).body == b"body"
    with pytest.raises(ConnectionResetError):
        ask(inside.tcp(*PROXY), request(HOST, f"https://{HOST}/silent"))


def test_malformed_replies_become_502(world):
    answers = [b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
               b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
               b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\nConnection: upgrade\r\n\r\n",
               b"HTTP/1.1 100 Continue\r\n\r\n" * 100 + OK, b"nonsense\r\n\r\n", b""]
    raw_origin(world, lambda connection: replying(answers.pop())(connection))
    inside = Inside(world, "--allow", HOST)
    while answers:
        assert inside.get(HOST).status == 502


def test_bytes_after_a_reply_never_answer_the_next_request(world):
    def serve(connection):
        replying(OK + b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nextra")(connection)
        read_rest(connection)
    raw_origin(world, serve)
    inside = Inside(world, "--allow", HOST)
    assert [inside.get(HOST).body for _ in range(2)] == [b"ok", b"ok"]


@pytest.mark.parametrize("method, status, arrivals", [("GET", 200, 2), ("POST", 502, 1)])
def test_only_a_harmless_request_is_sent_again(world, method, status, arrivals):
    heads = []

    def serve(connection):
        heads.append(read_head(connection))
        connection.sendall(OK)
        heads.append(read_head(connection))
    raw_origin(world, serve)
    connection = Inside(world, "--allow", HOST).tls(HOST)
    assert ask(connection, request(HOST, "/warm")).status == 200
    assert ask(connection, request(HOST, "/again", method)).status == status
    assert sum(b"/again" in head for head in heads) == arrivals


def test_early_answer_reaches_a_client_that_is_still_sending(world):
    def serve(connection):
        replying(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")(connection)
        read_rest(connection)
    raw_origin(world, serve)
    inside = Inside(world, "--allow", HOST)
    for host, status in (HOST, 413), ("denied.test", 403):
        data = request(host, "/", "PUT", f"Content-Length: {32 << 20}\r\n") + bytes(32 << 20)
        assert ask(inside.tls(host), data).status == status


def test_client_that_leaves_frees_the_origin(world):
    asked, freed = threading.Event(), threading.Event()

    def serve(connection):
        read_head(connection)
        asked.set()
        try:
            read_rest(connection)
        finally:
            freed.set()
    raw_origin(world, serve)
    connection = Inside(world, "--allow", HOST).tls(HOST)
    connection.sendall(request(HOST))
    assert asked.wait(TIMEOUT)
    connection.close()
    assert freed.wait(TIMEOUT)


def test_old_client_that_half_closes(world):
    world.http(HOST, lambda _: Response([b"one", b"two"]))
    connection = Inside(world, "--allow", HOST).tcp(HOST, 80)
    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
    connection.shutdown(socket.SHUT_WR)
    assert read_rest(connection).endswith(b"\r\n\r\nonetwo")


UPGRADE = "Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n"


def test_websocket(world):
    def serve(connection):
        assert b"Upgrade: websocket" in read_head(connection)
        connection.sendall(b"HTTP/1.1 101 Switching\r\n" + UPGRADE.encode() + b"\r\n\x81\2hi")
        connection.sendall(read_until(connection, b"!").upper())
        connection.unwrap()
    raw_origin(world, serve)
    inside = Inside(world, "--allow", HOST)
    connection = inside.tls(HOST)
    connection.sendall(request(HOST, "/socket", fields=UPGRADE))
    assert b"Upgrade: websocket" in read_head(connection)
    read_until(connection, b"\x81\2hi")
    connection.sendall(b"\x81\x83\0\0\0\0yo!")
    assert read_rest(connection).endswith(b"YO!")
    connection.close()
    assert inside.finish()[0]["status"] == 101


def test_declined_websocket_opens_no_tunnel(world):
    origin = world.https(HOST)
    connection = Inside(world, "--allow", HOST, "--deny", f"{HOST}/no").tls(HOST)
    connection.sendall(request(HOST, "/socket", fields=UPGRADE)
                       + request(HOST, "/no", fields="Connection: close\r\n"))
    assert b"HTTP/1.1 403" in read_rest(connection)
    assert [seen.target for seen in origin.requests] == ["/socket"]


def test_websocket_that_is_declined_after_an_interim_reply_ends(world):
    interim_arrived = threading.Event()

    def serve(connection):
        read_head(connection)
        connection.sendall(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        interim_arrived.wait(TIMEOUT)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        read_rest(connection)
    world.tcp(HOST, 80, serve)
    connection = Inside(world, "--allow", HOST, "--deny", f"{HOST}/no").tcp(HOST, 80)
    connection.sendall(request(HOST, "/socket", fields=UPGRADE)
                       + request(HOST, "/no", fields="Connection: close\r\n"))
    assert read_head(connection).startswith(b"HTTP/1.1 103")
    interim_arrived.set()
    assert b"HTTP/1.1 403" in read_rest(connection)


def test_request_that_cannot_be_logged_is_not_sent(world):
    origin = world.https(HOST)
    inside = Inside(world, "--allow", HOST)
    assert inside.get(HOST, "/first").status == 200
    world.run("prlimit", f"--pid={proxy_pid(inside.process.pid)}", "--fsize=1:", check=True)
    refused = inside.get(HOST, "/unrecorded")
    assert (refused.status, refused.reason) == (503, "log_unwritable")
    world.run("prlimit", f"--pid={proxy_pid(inside.process.pid)}", "--fsize=unlimited:", check=True)
    assert inside.get(HOST, "/later").status == 200
    assert [seen.target for seen in origin.requests] == ["/first", "/later"]


def test_endless_empty_lines_are_refused(world):
    world.http(HOST)
    connection = Inside(world, "--allow", HOST).tcp(HOST, 80)
    assert ask(connection, request(HOST)).status == 200
    assert ask(connection, b"\r\n" * 1000 + request(HOST)).status == 431


def test_method_that_a_field_puts_in_place_is_judged_too(world):
    origin = world.https(HOST)
    inside = Inside(world, "--allow", f"GET,POST {HOST}", "--deny", f"DELETE {HOST}")
    for field, reason in [("X-HTTP-Method-Override: DELETE", "deny_rule"),
                          ("x_http_method: delete", "deny_rule"),
                          ("X-Method-Override: PUT", "no_rule"),
                          ("X-HTTP-Method: DELETE, GET", "bad_request"),
                          ("X-HTTP-Method: GET\r\nX-Method-Override: DELETE", "bad_request"),
                          ("X-HTTP-Method-Override: GET", None)]:
        assert ask(inside.tls(HOST), request(HOST, "/", "POST", field + "\r\n")).reason == reason
    assert [seen.headers["x-http-method-override"] for seen in origin.requests] == ["GET"]


def test_method_that_a_query_puts_in_place_is_judged_too(world):
    origin = world.https(HOST)
    world.policy({"network": {"allow": [f"GET,POST {HOST}"], "deny": [f"DELETE {HOST}"]}})
    inside = Inside(world)
    passing = ["/?_method=get", "/?_method=search", "/?pay_method=DELETE", "/?a=_method=DELETE"]
    for target, reason in [("/?_method=DELETE", "deny_rule"), ("/?a&_method=put", "no_rule"),
                           ("/?_method=PUT;%5Fmetho%64=%44elete", "deny_rule"),
                           ("/?+.method=DELETE", "deny_rule"), ("/?_method[]=DELETE", "deny_rule"),
                           *((target, None) for target in passing)]:
        assert ask(inside.tls(HOST), request(HOST, target, "POST")).reason == reason, target
        check = world.devbox("policy", "check", "POST", f"https://{HOST}{target}")
        assert check.returncode == (1 if reason else 0), target
    assert [seen.target for seen in origin.requests] == passing


def test_path_that_a_field_puts_in_place_is_judged_too(world):
    origin = world.https(HOST)
    inside = Inside(world, "--allow", f"{HOST}/app/**", "--deny", f"{HOST}/app/admin/**",
                    "--deny", f"DELETE {HOST}/app/kept")
    for field, reason in [("X-Original-URL: /app/admin/x", "deny_rule"),
                          ("x_rewrite_url: app/%61dmin", "deny_rule"),
                          (f"X-Original-URL: https://{HOST}/app/admin?x", "deny_rule"),
                          ("X-Original-URL: /app/kept\r\nX-HTTP-Method: DELETE", "deny_rule"),
                          ("X-Original-URL: /app/kept?_method=DELETE", "deny_rule"),
                          ("X-Rewrite-URL: /other", "no_rule"),
                          ("X-Original-URL: /app/admin#x", "bad_request"),
                          ("X-Original-URL: /app/a\r\nX-Rewrite-URL: /app/b", "bad_request"),
                          ("X-Original-URL: /app/kept", None)]:
        reply = ask(inside.tls(HOST), request(HOST, "/app/", "POST", field + "\r\n"))
        assert reply.reason == reason, field
    assert [seen.headers["x-original-url"] for seen in origin.requests] == ["/app/kept"]


def test_origin_connection_is_given_up_before_the_time_out_that_it_announces(world):
    closed = threading.Event()

    def serve(connection):
        replying(b"HTTP/1.1 204 Done\r\nKeep-Alive: timeout=1, max=9\r\n\r\n")(connection)
        read_rest(connection)
        closed.set()
    world.tcp(HOST, 80, serve)
    inside = Inside(world, "--allow", HOST)
    assert ask(inside.tcp(HOST, 80), request(HOST)).status == 204
    assert closed.wait(min(TIMEOUT, 45))


def test_connections_past_the_limit_are_refused_and_logged(world):
    origin = world.tcp(HOST, 80, read_rest)
    inside = Inside(world, "--allow", HOST, wrapper=["prlimit", "--nofile=256"])
    held = [inside.tcp(HOST, 80) for _ in range(64)]
    for connection in held:
        connection.sendall(request(HOST))
    wait_until(lambda: origin.connections == len(held))
    with pytest.raises(ConnectionError):
        ask(inside.tcp(HOST, 80), request(HOST))
    wait_until(lambda: "too_many_connections" in [record["reason"] for record in world.logs()])


@pytest.mark.parametrize("kind", ["silent", "used", "slow", "handshake", "http2", "dns"])
def test_idle_connections_give_way_at_the_limit(world, kind):
    world.http(HOST)
    inside = Inside(world, "--allow", HOST, wrapper=["prlimit", "--nofile=256"])
    opening = {"used": request(HOST), "slow": b"GET / HTTP/1.1\r\nHo", "handshake": b"\x16\3\1",
               "http2": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"}.get(kind, b"")
    held = [inside.tcp(HOST, 53 if kind == "dns" else 80) for _ in range(64)]
    for connection in held:
        connection.sendall(opening)

    def served():
        with contextlib.suppress(ConnectionError), inside.tcp(HOST, 80) as connection:
            return ask(connection, request(HOST)).status == 200
    wait_until(served)
    # Had they merely timed out, the others would be gone too.
    states = [connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) for connection in held]
    assert states.count(b"\1") == len(held) - 1
