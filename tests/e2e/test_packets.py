"""No packet leaves the sandbox but through the proxy or a udp:// rule, and refusals are logged."""

import socket

import pytest

from harness import network

MODES = ["deny", "loopback", "allow", "all"]

# Prints how each attempt ends. The time-out turns a hang into a failure.
ATTEMPT = """
import errno, socket, sys, time
kept = []
def attempt(kind, address, port, device=b''):
    s = socket.socket(socket.AF_INET6 if ':' in address else socket.AF_INET, kind)
    kept.append(s)
    s.settimeout(60)
    try:
        if device:
            s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device)
        s.connect((address, port))
        s.send(b'secret')
        print('sent')
    except OSError as error:
        print(errno.errorcode[error.errno])
    return s
TCP, UDP = socket.SOCK_STREAM, socket.SOCK_DGRAM
"""


def attempts(world, flags, script):
    world.write("probe.py", ATTEMPT + script)
    return world.devbox("run", *flags, "python3", "probe.py", check=True).stdout.split()


def udp_server(address, port=0):
    server = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    server.bind((address, port))
    server.settimeout(60)
    return server


def assert_silent(server):
    server.setblocking(False)
    with server, pytest.raises(BlockingIOError):
        server.recv(100)


@pytest.mark.parametrize("mode", MODES)
def test_udp_and_ipv6_fail_at_once_and_are_logged(world, mode):
    v4, v6 = world.network.new_address(), world.network.new_address("ipv6")
    origin = world.http("six.example.com", address=v6)
    with world.network.far_side():
        servers = [udp_server(address, 443) for address in (v4, v6, network.GATEWAY)]
    assert attempts(world, ["--network", mode], f"""
attempt(UDP, '{v4}', 443)
attempt(UDP, '{v6}', 443)
attempt(UDP, '{network.GATEWAY}', 443)
attempt(TCP, '{v6}', 80)""") == ["EPERM", "EPERM", "EPERM", "ECONNREFUSED"]
    origin.assert_untouched()
    for server in servers:
        assert_silent(server)
    records = world.logs()
    assert [(r["decision"], r["protocol"], r["host"], r["port"]) for r in records] == [
        ("deny", "udp", v4, 443), ("deny", "udp", v6, 443), ("deny", "udp", network.GATEWAY, 443),
        ("deny", "tcp", v6, 80)]
    assert [record["process"]["command"] for record in records] == ["python3 probe.py"] * 4


@pytest.mark.both_backends
def test_ipv6_is_refused_and_logged_on_any_back_end(world):
    address = world.network.new_address("ipv6")
    origin = world.http("six.example.com", address=address)
    with world.network.far_side():
        server = udp_server(address, 443)
    assert attempts(world, ["--network", "all"], f"""
attempt(UDP, '{address}', 443)
attempt(TCP, '{address}', 80)""")[1] == "ECONNREFUSED"
    origin.assert_untouched()
    assert_silent(server)
    records = world.logs()
    assert [(r["decision"], r["protocol"], r["host"], r["port"]) for r in records] == [
        ("deny", "udp", address, 443), ("deny", "tcp", address, 80)]


@pytest.mark.parametrize("mode", ["deny", "loopback"])
@pytest.mark.both_backends
def test_without_egress_connections_and_lookups_fail_and_are_logged(world, mode):
    origin = world.http("example.com")
    address = world.address_of("example.com")
    for host, status in (address, 7), ("example.com", 6):
        assert world.devbox("run", "--network", mode, "curl", host).returncode == status
    origin.assert_untouched()
    assert not world.dns.queries
    assert {(r["decision"], r["protocol"], r["host"], r["process"]["command"])
            for r in world.logs()} == {("deny", "tcp", address, "curl"),
                                       ("deny", "dns", "example.com", "curl")}


@pytest.mark.parametrize("mode", MODES)
def test_no_name_reaches_a_name_server(world, mode):
    query = b"\0\1\1\0\0\1\0\0\0\0\0\0\6secret\7example\3com\0\0\1\0\1"
    attempts(world, ["--network", mode], f"""
s = attempt(UDP, '{network.GATEWAY}', 53)
s.send({query!r})
s.recv(512)""")
    assert not world.dns.queries


@pytest.mark.parametrize("mode", MODES)
def test_the_hosts_loopback_is_out_of_reach(world, mode):
    origin = world.http("local.example.com", port=8080, address="127.0.0.1")
    assert attempts(world, ["--network", mode], "attempt(TCP, '127.0.0.1', 8080)") == [
        "ECONNREFUSED"]
    for address in "198.19.0.1", "198.19.0.2", network.OWN_ADDRESS:
        assert world.devbox("run", "--network", mode, "curl", "-sf", "--noproxy", "*",
                            f"http://{address}:8080").returncode != 0
    origin.assert_untouched()


@pytest.mark.parametrize("proxy", ["$HTTPS_PROXY", "198.19.0.1:3128"])
def test_either_address_of_the_proxy_judges_and_names_the_process(world, proxy):
    world.https("example.com")
    other = world.https("example.org")
    world.devbox("run", "--allow", "example.com", "sh", "-c",
                 f"curl -x {proxy} https://example.com/ https://example.org/", check=True)
    assert [(record["decision"], record["process"]["command"]) for record in world.logs()] == [
        ("allow", "curl"), ("deny", "curl")]
    other.assert_untouched()


def test_binding_to_pastas_device_opens_nothing(world):
    servers = udp_server("0.0.0.0", 5000), udp_server("0.0.0.0", 53)
    assert attempts(world, ["--proxy"], """
attempt(UDP, '127.0.0.1', 5000, b'tap0')
attempt(UDP, '198.19.0.1', 53, b'tap0')""") == ["EPERM", "EPERM"]
    for server in servers:
        assert_silent(server)


@pytest.mark.parametrize("mode", MODES)
def test_the_sandboxs_own_loopback_works(world, mode):
    assert attempts(world, ["--network", mode], """
server = socket.create_server(('::', 8080), family=socket.AF_INET6, dualstack_ipv6=True)
for address in '127.0.0.1', '::1', '0.0.0.0', '198.19.0.2':
    attempt(TCP, address, 8080)""") == ["sent"] * 4


def test_the_ruleset_cannot_be_changed_from_inside(world):
    for prefix in [], ["unshare", "-Ur"]:
        result = world.devbox("run", "--proxy", *prefix, "/usr/sbin/nft", "flush", "ruleset")
        assert result.returncode not in (0, 125, 126, 127)


def test_a_flood_of_refusals_stays_quick_and_bounded(world):
    address = world.network.new_address()
    assert set(attempts(world, [], f"""
for port in range(1, 5001):
    attempt(TCP, '{address}', port).close()""")) == {"ECONNREFUSED"}
    records = world.logs()
    assert 100 < len(records) < 5000
    assert sum(record.get("count", 1) for record in records) >= 5000
    assert {record["reason"] for record in records if record["host"] == "*"} == {"firewall"}


@pytest.mark.parametrize("port", [53, 5000])
@pytest.mark.both_backends
def test_a_udp_rule_opens_one_destination(world, port, backend):
    address = world.network.new_address()
    with world.network.far_side():
        server, other = udp_server(address, port), udp_server(address, 5001)
    world.write("probe.py", ATTEMPT + f"""
attempt(UDP, '{address}', 5001)
s = attempt(UDP, '{address}', {port})
s.send(b'again')
print(s.recv(100).decode())""")
    run = world.start("devbox", "run", "--allow", f"udp://{address}:{port}", "python3", "probe.py")
    with server:
        data, sender = server.recvfrom(100)
        assert server.recv(100) == b"again"
        with world.network.far_side(), udp_server(address) as stranger:
            stranger.sendto(b"stranger", sender)
        server.sendto(data.upper(), sender)
    assert run.wait() == 0
    # A VM's packet is refused on the way, after its sender has returned.
    assert run.stdout.split() == ["sent" if backend == "vm" else "EPERM", "sent", "SECRET"]
    assert_silent(other)
    flows = sorted((record["decision"], record["port"]) for record in world.logs())
    assert flows == [("allow", port), ("deny", 5001)]


def test_a_deny_beats_a_udp_rule(world):
    address = world.network.new_address()
    assert attempts(world, ["--allow", f"udp://{address}:5000", "--deny", address],
                    f"attempt(UDP, '{address}', 5000)") == ["EPERM"]


def test_a_live_deny_cuts_a_udp_flow_and_leaves_the_capture(world):
    address = world.network.new_address()
    world.https("example.com")
    world.write("probe.py", ATTEMPT + f"""
import urllib.request
s = attempt(UDP, '{address}', 5000)
input()
try:
    s.send(b'late')
except PermissionError:
    print('cut', urllib.request.urlopen('https://example.com').status)""")
    run = world.start("devbox", "run", "--allow", f"udp://{address}:5000", "--allow", "example.com",
                      "python3", "-u", "probe.py")
    run.wait_for("sent")
    world.devbox("deny", "--once", address, check=True)
    run.send("\n")
    run.wait_for("cut 200")


@pytest.mark.both_backends
def test_requests_name_their_program_and_never_its_arguments(world):
    world.https("example.com")
    world.write("node_modules/x/install.js", "fetch('https://example.com/node')")
    world.write("hidden.py", """
import ctypes, urllib.request
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
urllib.request.urlopen('https://example.com/hidden')""")
    world.devbox("run", "--allow", "example.com", "sh", "-ec", """
curl -s -u user:xyzzy https://example.com/curl
python3 hidden.py xyzzy
cd node_modules/x && node install.js xyzzy""", check=True)
    assert {r["path"]: r["process"]["command"] for r in world.logs()} == {
        "/curl": "curl", "/hidden": "python3 hidden.py",
        "/node": "node install.js in node_modules/x"}


def test_the_device_gets_its_address_without_a_wait_for_duplicates(world):
    script = "cat /proc/sys/net/ipv6/conf/tap0/accept_dad /proc/sys/net/ipv6/conf/all/accept_dad"
    assert world.devbox("run", "--proxy", "sh", "-c", script, check=True).stdout == "0\n0\n"
