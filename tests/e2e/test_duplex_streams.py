"""Streams whose two ends take turns keep flowing while the leak guard is armed."""

import json
import zlib

import pytest
from wire import Inside, read_head, read_until, request

HOST = "own.test"


@pytest.fixture(autouse=True)
def secret(world):
    world.env["TOKEN"] = "Zq7Lm2Xw/Rt5Yb8+Nc3Vd6Hf0Jg4Ps9K"
    settings = {"secrets": {"TOKEN": {"hosts": [HOST]}}}
    world.write(world.home / ".config/devbox/config.json", json.dumps(settings))


def take_turns(world, turns, fields=""):
    """Each end sends its half of a turn only when the other's has arrived whole."""
    def serve(connection):
        read_head(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
        for question, answer in turns:
            read_until(connection, question)
            connection.sendall(answer)
        connection.recv(1)
    world.tcp(HOST, 443, serve, tls=world.authority.server_context(HOST))
    connection = Inside(world, "--allow", HOST).tls(HOST)
    connection.sendall(request(HOST, "/", "POST", f"Content-Length: 9999\r\n{fields}"))
    assert read_head(connection).startswith(b"HTTP/1.1 200")
    for question, answer in turns:
        connection.sendall(question)
        assert read_until(connection, answer) == answer


def test_messages_that_end_in_punctuation_or_binary_data(world):
    take_turns(world, [(b"[1, 2]", b"<ok/>"), (b"ready?", b"Name:"), (b"\x08\x96", b"done.")])


def test_a_masked_password_delays_no_reply(world):
    world.write(".env", "DB_PASSWORD=Zq7]Lm2}Xw9Rt5\n")
    take_turns(world, [(b"first\n", b'{"turn": 1}'), (b"second\n", b"[2]")])


def test_a_compressed_request_that_is_flushed_after_each_line(world):
    packer = zlib.compressobj(wbits=31)
    lines = [packer.compress(line) + packer.flush(zlib.Z_SYNC_FLUSH) for line in (b"a\n", b"b\n")]
    take_turns(world, [(line, b"ok\n") for line in lines], "Content-Encoding: gzip\r\n")
