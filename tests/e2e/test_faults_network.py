"""The network vanishes, or an origin stalls or resets. test_proxy_http*.py has the cut bodies."""

import select
import ssl
import subprocess
import threading

import pytest

from faults import Clock
from harness import Response, network, wait_until
from harness.process import TIMEOUT
from oauth import Accounts
from test_logins import REFRESH, log_in_on_host
from wire import Inside, Reply, ask, meanwhile, read_head, read_until, request, reset

HOST = "a.test"


def test_a_run_outlasts_its_network(world):
    world.https("*.a.test")
    denied = world.https("denied.example")
    run = Inside(world, "--allow", "*.a.test", "--allow", denied.address + ":8443")
    assert run.get("before.a.test").status == 200
    subprocess.run(["ip", "link", "set", "eth0", "down"], check=True)

    assert run.get("during.a.test").reason == "resolve_failed"
    assert run.get(denied.address, port=8443).reason == "connect_failed"
    assert run.get("denied.example").status == 403

    subprocess.run(f"ip link set eth0 up && ip route add default via {network.GATEWAY}",
                   shell=True, check=True)
    wait_until(lambda: run.get("during.a.test").status == 200)
    assert run.get("before.a.test").status == 200
    assert [record["status"] for record in run.finish()][:4] == [200, 502, 502, 403]
    denied.assert_untouched()


def test_an_origin_that_has_vanished_is_given_up_and_a_slow_reader_is_not(world):
    unrouted, silent = world.https("unrouted.a.test"), world.https("silent.a.test")
    may_read, size = threading.Event(), 32 << 20

    def read_late(connection):
        may_read.wait(TIMEOUT)
        read_until(connection, b"\r\n\r\n")
        assert len(connection.makefile("rb").read(size)) == size
        connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
    reader = world.tcp("slow.a.test", 80, read_late)
    clock = Clock(world)
    run = Inside(world, "--allow", "*.a.test", wrapper=clock.prefix)
    clients = {name: run.tls(name) for name in ("unrouted.a.test", "silent.a.test")}
    assert [ask(client, request(name)).status for name, client in clients.items()] == [200, 200]

    subprocess.run(["ip", "route", "add", "blackhole", unrouted.address], check=True)
    with world.network.far_side():
        subprocess.run(["ip", "route", "add", "blackhole", silent.address, "table", "local"],
                       check=True)
    for name, client in clients.items():
        client.sendall(request(name, method="DELETE"))
    slow = run.tcp("slow.a.test", 80)
    upload = request("slow.a.test", "/", "PUT", f"Content-Length: {size}\r\n") + bytes(size)
    with meanwhile(lambda: slow.sendall(upload)):
        # The jumps would pass the limits on a head and on a dial, so those are over first.
        wait_until(lambda: reader.connections)
        assert run.get("denied.test").status == 403
        # The clock stays short of the limit on silence.
        minutes = 0
        for client in clients.values():
            while not select.select([client], [], [], 3)[0] and minutes < 14:
                clock.set(timer_minutes=(minutes := minutes + 1))
            assert Reply(client).reason == "origin_closed"
        may_read.set()
    assert Reply(slow).status == 204


@pytest.mark.parametrize("stage, reason", [
    ("handshake", "origin_tls"), ("request", "origin_closed"), ("head", "origin_closed")])
def test_a_reset_before_the_reply_is_a_502(world, stage, reason):
    def serve(connection):
        connection.recv(1) if stage == "handshake" else read_head(connection)
        if stage == "head":
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-")
        reset(connection)
    world.tcp(HOST, 443, serve,
              tls=None if stage == "handshake" else world.authority.server_context(HOST))
    run = Inside(world, "--allow", HOST)
    reply = run.get(HOST)
    assert (reply.status, reply.reason) == (502, reason)
    assert [record["reason"] for record in run.finish()] == [reason]


def test_every_stall_ends_with_its_own_reason(world):
    stalled, tls = threading.Semaphore(0), world.authority.server_context("*.a.test")

    def stall_after(answer):
        def serve(connection):
            connection.recv(4096)
            connection.sendall(answer)
            stalled.release()
            while connection.recv(4096):
                pass
        return serve
    world.tcp("handshake.a.test", 443, stall_after(b""))
    world.tcp("head.a.test", 443, stall_after(b"HTTP/1.1 200"), tls=tls)
    world.tcp("body.a.test", 443, stall_after(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"),
              tls=tls)
    world.tcp("tunnel.a.test", 22, stall_after(b"half"))
    clock = Clock(world)
    run = Inside(world, "--allow", "*.a.test", "--allow", "tcp://tunnel.a.test:22",
                 wrapper=clock.prefix)
    clients = {name: run.tls(f"{name}.a.test") for name in ("handshake", "head", "body", "client")}
    clients["tunnel"] = run.tcp("tunnel.a.test", 22)
    for name, client in clients.items():
        client.sendall(request(f"{name}.a.test")[:-2 if name == "client" else None])
    for _ in range(4):
        assert stalled.acquire(timeout=TIMEOUT)
    for name in "body", "tunnel":
        read_until(clients[name], b"half")
    # By this reply the proxy, which has one loop, has set the deadline of each.
    assert run.get("denied.test").status == 403

    clock.set(timer_minutes=16)

    replies = [Reply(clients[name]) for name in ("handshake", "head", "client")]
    assert [(reply.status, reply.reason) for reply in replies] == [
        (504, "origin_tls"), (504, "silence_timeout"), (408, "head_timeout")]
    for name in "body", "tunnel":
        with pytest.raises((ConnectionResetError, ssl.SSLError)):
            clients[name].recv(1)
    reasons = {record["host"].split(".")[0]: record["reason"] for record in run.finish()}
    assert reasons["body"] == reasons["tunnel"] == "silence_timeout"


def test_a_token_endpoint_that_stalls_leaves_the_login_as_it_was(world):
    asked, release = threading.Event(), threading.Event()

    def stall(_):
        asked.set()
        return Response(str(release.wait(TIMEOUT)))
    world.https("platform.claude.com", stall)
    file = log_in_on_host(world, Accounts())
    before, clock = file.read_text(), Clock(world)
    run = world.start(*clock.prefix, "devbox", "run", "--profile", "claude", "sh", "-c", REFRESH)
    assert asked.wait(TIMEOUT)
    clock.set(timer_minutes=2)
    assert run.wait() == 0
    release.set()
    assert world.logs()[0]["status"] == 502
    assert file.read_text() == before and not (world.home / ".claude.lock").exists()
