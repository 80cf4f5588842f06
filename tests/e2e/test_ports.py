"""Ports cross the sandbox's edge only as declared, and only on the host's 127.0.0.1."""

import json
import os
import random
import socket
import threading

import pytest

from harness import network, wait_until
from wire import Inside

# Sends back what it gets, and closes its listener on a line from stdin.
ECHO = """
import socket, sys, threading
address, port = sys.argv[1], int(sys.argv[2])
server = socket.create_server((address, port), family=10 if ':' in address else 2)
def echo(connection):
    with connection:
        while data := connection.recv(65536):
            connection.sendall(data)
def serve():
    while True:
        threading.Thread(target=echo, args=server.accept()[:1], daemon=True).start()
threading.Thread(target=serve, daemon=True).start()
print('listening', flush=True)
sys.stdin.readline()
server.shutdown(socket.SHUT_RDWR)
sys.stdin.read()
"""


def serve(world, *flags, address="127.0.0.1", port=3000):
    world.write("echo.py", ECHO)
    run = world.start("devbox", "run", *flags, "python3", "echo.py", address, port)
    run.wait_for("listening")
    return run


def echoes(port, data=b"hello", address="127.0.0.1"):
    try:
        with socket.create_connection((address, port), timeout=60) as connection:
            def send():
                connection.sendall(data)
                connection.shutdown(socket.SHUT_WR)
            threading.Thread(target=send).start()
            return connection.makefile("rb").read() == data
    except ConnectionRefusedError:
        return False


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::1"])
@pytest.mark.both_backends
def test_mode_loopback_publishes_a_listener_while_it_lasts(world, address):
    run = serve(world, "--network", "loopback", address=address)
    run.wait_for("port 3000 is published at 127.0.0.1:3000")
    assert echoes(3000)
    for other in network.OWN_ADDRESS, "127.0.0.2", "::1":
        assert not echoes(3000, address=other)
    run.send("\n")
    wait_until(lambda: not world.run("ss", "-Hltn", "sport", "3000").stdout)
    assert run.wait() == 0
    assert [(r["decision"], r["reason"], r["port"]) for r in world.logs()] == [
        ("allow", "published", 3000)]


@pytest.mark.both_backends
def test_a_published_port_carries_large_and_parallel_streams(world):
    serve(world, "--proxy", "--publish", 3000)
    data = random.Random(1).randbytes(8 << 20)
    results = []
    clients = [threading.Thread(target=lambda: results.append(echoes(3000, data)))
               for _ in range(4)]
    for client in clients:
        client.start()
    for client in clients:
        client.join()
    assert results == [True] * 4


def test_a_clash_is_explained(world):
    with socket.create_server(("127.0.0.1", 3000)):
        result = world.devbox("run", "--publish", 3000, "true")
        assert result.returncode == 125
        assert "another program uses it" in result.stderr
        run = serve(world, "--network", "loopback")
        run.wait_for("devbox forward 3000 HOST_PORT")
        world.devbox("forward", 3000, 4000, check=True)
        assert echoes(4000)


@pytest.mark.parametrize("flag", ["--proxy", "--net"])
def test_other_modes_hint_and_forward_on_request(world, flag):
    run = serve(world, flag)
    run.wait_for("devbox forward 3000")
    assert not echoes(3000)
    world.devbox("forward", 3000, check=True)
    assert echoes(3000)
    assert json.loads(world.devbox("ps", "--json").stdout)["published"] == {"3000": 3000}
    world.devbox("forward", "--stop", 3000, check=True)
    assert not echoes(3000)
    for words in ["--stop", 3000], ["http"], [70000]:
        assert world.devbox("forward", *words).returncode == 2


def test_mode_deny_publishes_nothing(world):
    serve(world).wait_for("--publish 3000")
    assert "mode deny" in world.devbox("forward", 3000).stderr
    assert not echoes(3000)


def test_a_profiles_login_callback_is_published(world):
    serve(world, "--profile", "codex", port=1455).wait_for("port 1455 is published")
    assert echoes(1455)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
@pytest.mark.both_backends
def test_a_host_port_opens_that_port_alone(world, address):
    granted = world.http("a.example.com", port=80, address=address)
    other = world.http("b.example.com", port=8080, address=address)
    script = "curl -sf 127.0.0.1 && curl -sf 'http://[::1]' && ! curl -s localhost:8080"
    world.devbox("run", "--host-port", 80, "sh", "-c", script, check=True)
    assert len(granted.requests) == 2
    other.assert_untouched()
    records = world.logs()
    assert [(r["reason"], r["port"], r["process"]["command"]) for r in records] == [
        ("host_port", 80, "curl")] * 2
    assert all(record["bytes_down"] > 0 for record in records)


@pytest.mark.parametrize("rule, reason", [
    ("localhost:8080", "deny_rule"), ("tcp://127.0.0.1:8080", "deny_rule"),
    ("[::1]:8080", "deny_rule"), ("localhost:8080/admin/**", "not_inspectable")])
def test_a_deny_beats_a_host_port_and_check_agrees(world, rule, reason):
    denied, granted = (world.http("a.example.com", port=port, address="127.0.0.1")
                       for port in (8080, 8081))
    flags = "--host-port", 8080, "--host-port", 8081, "--deny", rule
    script = "! curl -s 127.0.0.1:8080 && curl -sf 127.0.0.1:8081"
    assert "devbox allow" not in world.devbox("run", *flags, "sh", "-c", script, check=True).stderr
    denied.assert_untouched()
    assert len(granted.requests) == 1
    assert [(r["decision"], r["reason"], r["rule"], r["port"]) for r in world.logs()] == [
        ("deny", reason, rule, 8080), ("allow", "host_port", "host_ports", 8081)]
    assert [world.devbox("policy", "check", *flags, f"http://localhost:{port}").returncode
            for port in (8080, 8081, 8082)] == [1, 0, 1]


def test_a_live_deny_cuts_a_host_port_and_no_other(world):
    with socket.create_server(("127.0.0.1", 5432)) as database, \
            socket.create_server(("127.0.0.1", 6379)) as cache:
        run = Inside(world, "--proxy", "--host-port", "5432", "--host-port", "6379")
        with run.tcp("127.0.0.1", 5432) as cut, database.accept()[0], \
                run.tcp("127.0.0.1", 6379) as kept, cache.accept()[0] as peer:
            world.devbox("deny", "localhost:5432", check=True)
            with pytest.raises(ConnectionResetError):
                cut.recv(1)
            peer.sendall(b"!")
            assert kept.recv(1) == b"!"
        assert world.devbox("exec", "curl", "-s", "127.0.0.1:5432").returncode != 0
        assert [r["port"] for r in run.finish() if r["reason"] == "deny_rule"] == [5432]


@pytest.mark.both_backends
def test_what_is_sent_to_a_host_port_just_before_the_end_arrives(world):
    size = 4 << 20
    with socket.create_server(("127.0.0.1", 5432)) as server:
        run = world.start("devbox", "run", "--host-port", 5432, "bash", "-c",
                          f"head -c {size} /dev/zero > /dev/tcp/127.0.0.1/5432")
        with server.accept()[0] as connection:
            received = sum(map(len, iter(lambda: os.read(connection.fileno(), 4096), b"")))
    assert (received, run.wait()) == (size, 0)


def test_mode_all_reaches_any_public_port_and_no_private_one(world):
    world.tcp("db.example.com", 5432, lambda connection: connection.sendall(b"greetings\n"))
    private = world.http("intranet.example.com", address="private")
    result = world.devbox("run", "--net", "bash", "-c", """
head -1 < /dev/tcp/db.example.com/5432; curl -sf intranet.example.com""")
    assert (result.stdout, result.returncode) == ("greetings\n", 22)
    private.assert_untouched()


def test_a_rule_of_the_project_leaves_a_dev_server_published(world):
    world.write("package.json", '{"scripts": {"dev": "python3 -m http.server 8123"}}')
    world.devbox("allow", "example.com", check=True)
    run = world.start("devbox", "run", "npm", "run", "dev")
    wait_until(lambda: "8123 is published" in run.stderr, "the port to be published")
    assert "package.json" in world.run("curl", "-s", "localhost:8123").stdout


@pytest.mark.parametrize("rule, advice", [
    ("localhost:5432", "--host-port 5432"), ("tcp://127.0.0.1:5432", '"host_ports": [5432]'),
    (".example.com", "write *.example.com for the names below it")])
def test_a_rule_that_cannot_work_says_what_to_write(world, rule, advice):
    assert advice in world.devbox("run", "--allow", rule, "true").stderr


@pytest.mark.parametrize("flags", [[], ["--proxy"]])
def test_a_refused_connection_to_a_port_that_the_host_has_names_the_flag(world, flags):
    with socket.create_server(("127.0.0.1", 5432)):
        result = world.devbox("run", *flags, "bash", "-c",
                              "for port in 5433 5432 5432; do : </dev/tcp/127.0.0.1/$port; done")
    assert result.stderr.count("--host-port") == 1 and "--host-port 5432" in result.stderr
    assert world.logs() == []
