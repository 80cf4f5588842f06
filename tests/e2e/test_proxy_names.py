"""The name that is judged is the name that is reached."""

import os
import signal
import threading

import pytest

from faults import Clock
from harness import proxy_pid, wait_until
from harness.network import OWN_PUBLIC_ADDRESS
from harness.pki import Authority
from wire import PROXY, Inside, Reply, ask, request


def test_denied_name_gets_an_explanation_and_is_never_resolved(world):
    allowed, denied = world.https("good.test"), world.https("bad.test")
    inside = Inside(world, "--allow", "good.test")

    assert inside.get("good.test", "/a?token=hush").text == "hello from good.test/a?token=hush\n"
    direct = inside.get("bad.test")
    proxied = ask(inside.wrap(inside.through_connect("bad.test:443"), "bad.test"),
                  request("bad.test"))
    for reply in direct, proxied:
        assert reply.status == 403
        assert "devbox allow bad.test" in reply.text
    denied.assert_untouched()
    assert set(world.dns.queries) == {"good.test"}

    first, second, *_ = records = inside.finish()
    assert "hush" not in str(records)
    assert (first["decision"], first["status"], first["address"]) == ("allow", 200, allowed.address)
    assert (second["decision"], second["host"], second["status"]) == ("deny", "bad.test", 403)


def test_all_names_of_a_request_must_agree(world):
    origins = [world.https("a.test"), world.https("b.test"), world.http("a.test")]
    inside = Inside(world, "--allow", "a.test", "--allow", "b.test")
    cases = [
        (inside.tls("a.test"), request("b.test")),
        (inside.tls("a.test"), request("a.test:8443")),
        (inside.tls("a.test"), request("a.test", "https://b.test/")),
        (inside.tls("a.test"), request("a.test", "http://a.test/")),
        (inside.tls("a.test"), request("b.test@a.test")),
        (inside.tcp("a.test", 80), request("b.test")),
        (inside.tcp(*PROXY), request("b.test", "http://a.test/")),
        (inside.wrap(inside.tcp("a.test", 443), "b.test"), request("a.test")),
        (inside.wrap(inside.tcp("a.test", 443), "b.test"), request("b.test")),
        (inside.wrap(inside.through_connect("a.test:443"), "b.test"), request("b.test")),
        (inside.wrap(inside.tcp(origins[1].address, 443), "a.test"), request("a.test")),
    ]
    for number, (connection, data) in enumerate(cases):
        reply = ask(connection, data)
        assert (reply.status, reply.reason) == (403, "name_mismatch"), number
    assert ask(inside.tls("a.test"), request("b.test:443", "b.test:443", "CONNECT")).status == 403
    for origin in origins:
        origin.assert_untouched()


def test_spellings_of_a_name_are_one_name(world):
    denied = world.http("bad.example.test")
    world.http("good.example.test")
    inside = Inside(world, "--allow", "*.example.test", "--deny", "bad.example.test")

    def fetch(host):
        return ask(inside.tcp(*PROXY), request(host, f"http://{host}/")).status
    for spelling in "GOOD.Example.TEST", "good.example.test.", "good.example.test:80":
        assert fetch(spelling) == 200
    for spelling in ("BAD.example.test", "bad.example.test.", "[bad.example.test]",
                     "bad.example.test\0.example.test", "b%61d.example.test", "bad.example.test..",
                     "good.example.test@bad.example.test", "\xef\xbd\x82ad.example.test",
                     "bad.example.test\r.example.test", "bad.example.test#.example.test"):
        assert fetch(spelling) in (400, 403), spelling
    denied.assert_untouched()


def test_port_is_judged(world):
    other = world.https("a.test", port=8443)
    world.https("a.test", port=9443)
    # On a denied port, a client has half a second to speak.
    inside = Inside(world, "--allow", "a.test", "--allow", "a.test:9443",
                    wrapper=Clock(world, slowness=20).prefix)
    refused = inside.get("a.test", port=8443)
    assert refused.status == 403 and "a.test:8443" in refused.text
    other.assert_untouched()
    assert inside.get("a.test", port=9443).status == 200


def test_allowed_names_do_not_lead_to_the_host_or_its_network(world):
    places = ["127.0.0.1", "::1", "private", "private6", OWN_PUBLIC_ADDRESS]
    origins = [world.http(f"{number}.in.test", address=at) for number, at in enumerate(places)]
    world.dns.set("mapped.in.test", "::ffff:127.0.0.1")
    inside = Inside(world, "--net")
    for host in [f"{number}.in.test" for number in range(len(places))] + ["mapped.in.test"]:
        reply = ask(inside.tcp(host, 80), request(host))
        assert (reply.status, reply.reason) == (403, "private_address"), host
    for host in ("127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "[::1]",
                 "[::ffff:7f00:1]", "0.0.0.0", "localhost", OWN_PUBLIC_ADDRESS):
        assert ask(inside.tcp(*PROXY), request(host, f"http://{host}/")).status in (400, 403), host
    for origin in origins:
        origin.assert_untouched()
    assert {record["decision"] for record in inside.finish()} == {"deny"}


def test_private_grant_opens_its_range_and_a_mixed_answer_uses_only_what_passes(world):
    world.https("intranet.test", address="private")
    trap = world.https("mixed.test", address="127.0.0.1")
    world.https("mixed.test", address="public")
    world.policy({"network": {"allow": ["intranet.test", "mixed.test"],
                              "private": ["10.20.0.0/16"]}})
    inside = Inside(world)
    assert inside.get("intranet.test").status == 200
    assert inside.get("mixed.test").status == 200
    trap.assert_untouched()


def test_origin_certificates_are_verified(world):
    constrained = Authority("Branch", below=(world.authority, "branch.test"))
    world.https("www.branch.test", tls=constrained.server_context("www.branch.test"))
    contexts = {
        "outside.test": constrained.server_context("outside.test"),
        "expired.test": world.authority.server_context("expired.test", days=-1),
        "misnamed.test": world.authority.server_context("other.test"),
        "common.test": world.authority.server_context(common_name="common.test"),
        "untrusted.test": Authority("Stranger").server_context("untrusted.test"),
    }
    origins = [world.https(name, tls=context) for name, context in contexts.items()]
    inside = Inside(world, "--net")
    for name in contexts:
        reply = inside.get(name)
        assert (reply.status, reply.reason) == (502, "origin_certificate"), name
    assert not any(origin.requests for origin in origins)
    assert inside.get("www.branch.test").status == 200


@pytest.mark.parametrize("kind", ["public", "ipv6"])
def test_origin_by_address(world, kind):
    address = world.network.new_address(kind)
    world.https(address, address=address)
    host = f"[{address}]" if ":" in address else address
    inside = Inside(world, "--allow", host)
    assert ask(inside.wrap(inside.through_connect(f"{host}:443"), address),
               request(host)).status == 200


def test_any_working_address_is_found(world):
    world.https("six.test", address="ipv6")
    world.address_of("both.test", "ipv6")
    world.https("both.test", address="public")
    inside = Inside(world, "--net")
    assert inside.get("six.test").status == 200
    assert inside.get("both.test").status == 200


def test_failures_of_the_origin_have_their_own_reasons(world):
    world.address_of("closed.test")
    inside = Inside(world, "--net")
    replies = [inside.get("closed.test"), inside.get("absent.test")]
    assert [(reply.status, reply.reason) for reply in replies] == [
        (502, "connect_failed"), (502, "resolve_failed")]


def test_slow_name_delays_no_other(world):
    slow, answer = world.https("slow.test"), threading.Event()
    world.dns.set("slow.test", slow.address, hold=answer)
    world.https("quick.test")
    inside = Inside(world, "--net")
    waiting = inside.tls("slow.test")
    waiting.sendall(request("slow.test"))
    wait_until(lambda: "slow.test" in world.dns.queries)

    assert inside.get("quick.test").status == 200
    assert Reply(waiting).reason == "resolve_timeout"


def test_lookups_over_tcp_are_answered_without_asking(world):
    inside = Inside(world, "--allow", "a.test")
    connection = inside.tcp(PROXY[0], 53)
    query = b"id\1\0\0\1\0\0\0\0\0\0\6secret\1a\4test\0\0\1\0\1"
    connection.sendall(len(query).to_bytes(2, "big") + query)
    assert connection.recv(512)[-4:-2] == bytes([198, 18])
    assert world.dns.queries == []


def test_connect_to_the_address_of_a_name_is_a_connect_to_the_name(world):
    world.https("a.test")
    inside = Inside(world, "--allow", "a.test")
    address, _ = inside.tcp("a.test", 443).getpeername()
    connection = inside.wrap(inside.through_connect(f"{address}:443"), "a.test")
    assert ask(connection, request("a.test")).status == 200


@pytest.mark.parametrize("mode", ["deny", "allow"])
def test_names_below_localhost_are_the_sandboxs_own_loopback(world, mode):
    result = world.devbox("run", "--network", mode, "python3", "-Sc",
                          "import socket; print(socket.gethostbyname('app.localhost'))")
    assert result.stdout == "127.0.0.1\n"


def test_run_outlives_the_limit_on_processes(world):
    world.https("a.test")
    inside = Inside(world, "--allow", "a.test")
    limits = [["prlimit", f"--pid={pid}"]
              for pid in (inside.process.pid, proxy_pid(inside.process.pid))]
    most = world.run(*limits[0], "--nproc", "--noheadings", "--output=SOFT", check=True).stdout
    for limit in limits:
        world.run(*limit, "--nproc=1:", check=True)
    assert inside.get("a.test").reason == "resolve_failed"
    for limit in limits:
        world.run(*limit, f"--nproc={most.strip()}:", check=True)
    wait_until(lambda: inside.get("a.test").status == 200)


def test_a_refused_lookup_holds_up_no_other(world):
    client = world.start("devbox", "run", "--proxy", "python3", "-uc", r"""
import socket
server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.connect((open("/etc/resolv.conf").read().split()[1], 53))
input("ready\n")
for kind in 16, 1:
    server.send(bytes([0, kind, 1, 0, 0, 1, *[0] * 6]) + b"\1a\4test" + bytes([0, 0, kind, 0, 1]))
for _ in range(2):
    print("answer", server.recv(512)[1])
""")
    client.wait_for("ready\n")
    # It is devbox itself that finds the process behind a lookup.
    os.kill(client.pid, signal.SIGSTOP)
    try:
        client.send("\n")
        client.wait_for("answer 1\n")
    finally:
        os.kill(client.pid, signal.SIGCONT)
    assert client.wait() == 0
    assert client.stdout == "ready\nanswer 1\nanswer 16\n"
    assert [record["reason"] for record in world.logs()] == ["record_type"]


@pytest.mark.parametrize("host, certified, status", [
    ("my_bucket.store.test", "*.store.test", "200"),
    ("my_bucket.eu.store.test", "*.store.test", "502"),
    ("my_bucket.store.test", "other.store.test", "502"),
    ("my_bucket.test", "*.test", "502")])
def test_a_wildcard_certificate_covers_one_label_with_an_underscore(world, host, certified, status):
    origin = world.https(host, tls=world.authority.server_context(certified))
    result = world.devbox("run", "--allow", host, "curl", "-so/dev/null", "-w%{http_code}",
                          f"https://{host}/")
    assert result.stdout == status
    assert len(origin.requests) == (status == "200")


def test_every_name_of_this_machine_means_the_sandbox(world):
    with open("/etc/hosts", "a") as hosts:
        hosts.write("127.0.0.1\tapp.test api.test # old.test\n127.0.0.1 ruled.test\n")
    result = world.devbox("run", "--allow", "ruled.test:8000", "python3", "-c", """
import http.server, socket, subprocess, threading, urllib.request
server = http.server.HTTPServer(("", 8000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
def curl(host):
    subprocess.run(["curl", "-so/dev/null", "-w%{http_code} ", f"http://{host}:8000/"])
for host in "0.0.0.0", "127.0.0.2", socket.gethostname(), "app.test", "api.test":
    curl(host)
    print(urllib.request.urlopen(f"http://{host}:8000/").status, flush=True)
for host in "127.3.2.1", "old.test", "ruled.test":
    curl(host)
""", check=True)
    assert result.stdout == "200 200\n" * 5 + "200 403 403 "
    assert [record["reason"] for record in world.logs()] == ["no_rule", "private_address"]
