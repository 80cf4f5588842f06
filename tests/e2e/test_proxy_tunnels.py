"""Traffic that is not HTTP: tcp:// rules, and mode `all`."""

import hashlib
import os
import socket
import ssl
import threading

import pytest

from faults import Clock
from harness import wait_until
from harness.process import TIMEOUT
from wire import Inside, ask, meanwhile, read_rest, read_until, request

HOST = "db.test"


def greeter(connection):
    connection.sendall(b"ready\n")
    connection.sendall(read_rest(connection).upper())


def pinned(world):
    return ssl.create_default_context(cadata=world.authority.certificate)


@pytest.mark.parametrize("flags", [["--allow", f"tcp://{HOST}:3306"], ["--net"]])
def test_origin_speaks_first_and_answers_after_a_half_close(world, flags):
    world.tcp(HOST, 3306, greeter)
    inside = Inside(world, *flags)
    for connection in inside.tcp(HOST, 3306), inside.through_connect(f"{HOST}:3306"):
        assert read_until(connection, b"\n") == b"ready\n"
        connection.sendall(b"query")
        connection.shutdown(socket.SHUT_WR)
        assert read_rest(connection) == b"QUERY"
    assert [(record["protocol"], record["bytes_up"], record["bytes_down"])
            for record in inside.finish()] == [("tcp", 5, 11)] * 2


def test_bulk_passes_unchanged_both_ways(world):
    def echo(connection):
        while data := connection.recv(50000):
            connection.sendall(data)
    world.tcp(HOST, 7, echo)
    connection = Inside(world, "--allow", f"tcp://{HOST}:7").tcp(HOST, 7)
    data = b"\0" + os.urandom(48 << 20)
    with meanwhile(lambda: (connection.sendall(data), connection.shutdown(socket.SHUT_WR))):
        assert hashlib.md5(read_rest(connection)).digest() == hashlib.md5(data).digest()


@pytest.mark.parametrize("opening", [b"", b"SSH-2.0-client\r\n"])
def test_other_protocols_are_refused_without_a_rule(world, opening):
    origin = world.tcp(HOST, 22, greeter)
    inside = Inside(world, "--allow", HOST)
    connection = inside.tcp(HOST, 22)
    with pytest.raises(ConnectionResetError):
        connection.sendall(opening)
        connection.recv(1)
    origin.assert_untouched()
    assert world.dns.queries == []
    (record,) = inside.finish()
    assert (record["decision"], record["protocol"], record["port"]) == ("deny", "tcp", 22)


def test_pinning_client_is_told_the_rule_and_works_with_it(world):
    world.https(HOST)
    inside = Inside(world, "--allow", HOST)
    with pytest.raises(ssl.SSLCertVerificationError):
        pinned(world).wrap_socket(inside.tcp(HOST, 443), server_hostname=HOST)
    (record,) = inside.finish()
    assert record["reason"] == "certificate_rejected"
    assert f"devbox allow tcp://{HOST}:443" in record["detail"]

    inside = Inside(world, "--allow", f"tcp://{HOST}:443")
    connection = pinned(world).wrap_socket(inside.tcp(HOST, 443), server_hostname=HOST)
    assert ask(connection, request(HOST)).status == 200


def foreign_hello(world):
    outgoing = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        pinned(world).wrap_bio(ssl.MemoryBIO(), outgoing, False, "other.test").do_handshake()
    return outgoing.read()


def test_tunnel_refuses_a_hello_in_any_wrapping_that_a_server_would_open(world):
    world.tcp(HOST, 443, lambda connection: connection.sendall(connection.recv(4096)))
    inside = Inside(world, "--allow", f"tcp://{HOST}:443")
    hello = foreign_hello(world)
    for opening in b"\x16\0\0" + hello[3:], b"\x15\3\1\0\2\1\x5a" + hello:
        connection = inside.tcp(HOST, 443)
        connection.sendall(opening)
        with pytest.raises(ConnectionResetError):
            connection.recv(1)
    connection = inside.tcp(HOST, 443)
    connection.sendall(b"\x16\0\0\0 a length, low byte first")
    read_until(connection, b"first")


def test_tunnel_refuses_a_hello_for_another_name_however_late_and_split(world):
    received = []
    origin = world.tcp(HOST, 443, lambda connection: received.append(connection.recv(4096)))
    inside = Inside(world, "--allow", f"tcp://{HOST}:443")
    hello = foreign_hello(world)[5:]

    connection = inside.tcp(HOST, 443)
    wait_until(lambda: origin.connections)
    with pytest.raises(ConnectionError):
        for start in range(0, len(hello), 40):
            piece = hello[start:start + 40]
            connection.sendall(b"\x16\3\1" + len(piece).to_bytes(2, "big") + piece)
        connection.recv(1)
    (record,) = inside.finish()
    assert (record["decision"], record["reason"]) == ("deny", "name_mismatch")
    assert not any(received)


def test_mode_all_inspects_http_on_any_port_even_from_a_slow_client(world):
    origin = world.https(HOST, port=8443)
    inside = Inside(world, "--net")
    connection = inside.tcp(HOST, 8443)
    wait_until(lambda: origin.connections)
    assert ask(inside.wrap(connection, HOST), request(HOST, "/seen")).status == 200
    assert "/seen" in [record["path"] for record in inside.finish()]


def test_mode_all_carries_other_protocols_that_look_like_http_or_use_tls(world):
    def shout(connection):
        connection.sendall(b"hello\n")
        connection.sendall(read_until(connection, b"\n").upper())
    world.tcp(HOST, 6379, shout)
    world.tcp(HOST, 993, shout, tls=world.authority.server_context(HOST))
    inside = Inside(world, "--net")
    context = ssl.create_default_context(cadata=inside.authority)
    for connection in (context.wrap_socket(inside.tcp(HOST, 993), server_hostname=HOST),
                       inside.tcp(HOST, 6379)):
        if isinstance(connection, ssl.SSLSocket):
            read_until(connection, b"hello\n")
        connection.sendall(b"GET key\r\n")
        read_until(connection, b"GET KEY\r\n")


def test_mode_all_does_not_tunnel_past_a_path_deny(world):
    origin = world.tcp(HOST, 80, greeter)
    connection = Inside(world, "--net", "--deny", f"{HOST}/admin/**").tcp(HOST, 80)
    connection.sendall(b"GET\t/admin HTTP/1.1\r\n\r\n")
    with pytest.raises(ConnectionResetError):
        connection.recv(1)
    origin.assert_untouched()


def test_mode_all_does_not_wait_for_the_rest_of_a_message_that_is_whole(world):
    world.tcp(HOST, 5005, lambda connection: connection.sendall(connection.recv(99)))
    connection = Inside(world, "--net").tcp(HOST, 5005)
    connection.settimeout(20)  # Less than the time for a request's head.
    connection.sendall(b"JDWP-Handshake")
    read_until(connection, b"JDWP-Handshake")


def test_urgent_data_does_not_stop_a_tunnel(world):
    world.tcp(HOST, 1521, greeter)
    connection = Inside(world, "--allow", f"tcp://{HOST}:1521").tcp(HOST, 1521)
    read_until(connection, b"ready\n")
    connection.sendall(b"before ")
    connection.send(b"!", socket.MSG_OOB)
    connection.sendall(b"after")
    connection.shutdown(socket.SHUT_WR)
    assert read_rest(connection) == b"BEFORE AFTER"


def test_upload_that_a_command_has_finished_outlives_the_run(world):
    ended, received = threading.Event(), []

    def read_late(connection):
        ended.wait(TIMEOUT)
        received.append(len(read_rest(connection)))
    world.tcp(HOST, 9, read_late)
    # An ending run has one second to judge, dial and deliver.
    world.run(*Clock(world, slowness=5).prefix, "devbox", "run", "--allow", f"tcp://{HOST}:9",
              "bash", "-c", f"head -c 200000 /dev/zero >/dev/tcp/{HOST}/9", check=True)
    ended.set()
    assert wait_until(lambda: received) == [200000]
