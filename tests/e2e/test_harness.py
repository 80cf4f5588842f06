"""The world is what the other tests take it for."""

import os
import threading
from pathlib import Path

import pytest

from harness import Response, wait_until


def test_commands_run_as_a_plain_user_who_owns_the_project(world):
    world.write("note", "one")
    status = world.sh("echo two >>note; id -un; grep CapEff /proc/self/status").stdout
    assert status.split() == ["tester", "CapEff:", "0" * 16]
    assert world.uid != 0
    assert world.sh("exec 3<>/dev/net/tun; devbox --version").stdout


@pytest.mark.parametrize("address", ["public", "private", "ipv6", "127.0.0.1", "203.0.113.254"])
def test_origins_are_trusted_and_record_requests(world, address):
    origin = world.https("*.example.com", address=address)
    other = world.https("example.org")
    reply = world.run("curl", "-sS", "-d", "data", "https://a.example.com/x?y", check=True)
    assert reply.stdout == "hello from a.example.com/x?y\n"
    assert [(r.method, r.path, r.body) for r in origin.requests] == [("POST", "/x", b"data")]
    assert set(world.dns.queries) == {"a.example.com"}
    other.assert_untouched()
    with pytest.raises(AssertionError):
        origin.assert_untouched()


def test_a_held_name_and_a_streamed_body(world):
    answer = threading.Event()
    origin = world.http("example.com", lambda _: Response(iter([b"one ", b"two"])))
    world.dns.set("example.com", origin.address, hold=answer)
    curl = world.start("curl", "-sS", "http://example.com")
    wait_until(lambda: world.dns.queries)
    origin.assert_untouched()
    answer.set()
    assert (curl.wait(), curl.stdout) == (0, "one two")


def test_the_only_link_leads_to_the_origins(world):
    links = "ip -brief link | cut -d' ' -f1 | cut -d@ -f1"
    assert world.sh(links).stdout.split() == ["lo", "eth0"]
    with world.network.far_side():
        assert world.sh(links).stdout.split() == ["lo", "lan"]


def test_a_terminal_is_a_terminal(world):
    world.terminal("stty", "size").expect("24 80")


def test_nothing_outlives_a_world(world):
    world.write("/etc/left-behind", "")
    pid = int(world.sh("setsid sleep 1000 >/dev/null 2>&1 & echo $!").stdout)
    wait_until(lambda: pid in world.processes())
    world.close()
    assert not Path("/etc/left-behind").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
