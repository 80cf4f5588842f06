"""limits.sent: a run sends a host no byte past its budget, by any protocol."""

import contextlib
import json
import threading

import pytest
from harness import servers, wait_until
from wire import Inside, ask, read_head, read_rest, request

HOST = "up.example.org"
BUDGET = 100_000
SWITCH = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"


def limit(world, sent=None, allow=("*.example.org", "example.com")):
    world.policy({"network": {"allow": allow},
                  "limits": {"sent": sent or {"*.example.org": BUDGET}}})


def statuses(world, script):
    script = 'up() { curl -so /dev/null -w "%{http_code} " "$@"; }; ' + script
    return world.devbox("run", "sh", "-c", script).stdout.split()


def sent(records):
    return sum((each["bytes_up"] or 0) + (each["head_bytes_up"] or 0) for each in records)


class Sink:
    """An origin that counts all that its connections bring."""

    def __init__(self, world, port=443, greeting=b""):
        self._greeting, self._sizes = greeting, []
        tls = world.authority.server_context(HOST) if port == 443 else None
        self.origin = world.tcp(HOST, port, self._serve, tls=tls)

    def _serve(self, connection):
        size = 0
        with contextlib.suppress(OSError):
            if self._greeting:
                size = len(read_head(connection))
                connection.sendall(self._greeting)
            while data := connection.recv(1 << 16):
                size += len(data)
        self._sizes.append(size)

    def total(self):
        wait_until(lambda: len(self._sizes) == self.origin.connections, "the connections to end")
        return sum(self._sizes)


def flood(connection):
    with contextlib.suppress(OSError):
        connection.sendall(bytes(10 * BUDGET))
        read_rest(connection)


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_what_fits_passes_and_what_does_not_never_leaves(world, version):
    limit(world)
    first, second, free = map(world.https, [HOST, "b.example.org", "example.com"])
    world.write("body", bytes(60_000))
    script = f"""for host in {HOST} b.example.org example.com example.com; do
                   up {version} -T body https://$host/; done; up https://{HOST}/small"""
    for _ in range(2):
        assert statuses(world, script) == ["200", "403", "200", "200", "200"]
    second.assert_untouched()
    sizes = [len(seen.body) for seen in first.requests + free.requests]
    assert sizes == [60_000, 0] * 2 + [60_000] * 4
    refusal = world.logs("--denied")[0]
    assert (refusal["reason"], refusal["rule"]) == ("over_budget", "*.example.org")


def test_the_last_byte_passes_and_heads_count(world):
    origin = world.https(HOST)
    head = request(HOST, "/" + "a" * 100)
    limit(world, {HOST: 2 * len(head)})
    run = Inside(world)
    with run.tls(HOST) as connection:
        assert ask(connection, head).status == 200
        refusal = ask(connection, request(HOST, "/" + "a" * 101))
        assert refusal.reason == "over_budget" and "limits.sent (.devbox.json" in refusal.text
        assert ask(connection, head).status == 200
        assert ask(connection, request(HOST)).reason == "over_budget"
    assert len(origin.requests) == 2 and sent(run.finish()) == 2 * len(head)


def test_a_head_that_is_sent_again_is_paid_again(world):
    heads = []

    def serve(connection):
        heads.append(read_head(connection))
        connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        heads.append(read_head(connection))
    world.tcp(HOST, 443, serve, tls=world.authority.server_context(HOST))
    limit(world, {HOST: 2 * len(request(HOST))})
    run = Inside(world)
    assert [run.get(HOST).status for _ in range(2)] == [204, 502]
    assert len(heads) == 2


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_streams_side_by_side_are_cut_at_the_budget(world, version):
    limit(world)
    address, directory = world.address_of(HOST), world.home / "nginx"
    world.write(directory / "leaf.pem", world.authority.issue(HOST))
    servers.nginx(world, directory, address, 443, f"""
        log_format sizes '$server_protocol $status'; access_log {directory}/log sizes;
        server {{ listen {address}:443 ssl http2; root {directory}/files; dav_methods PUT;
                  ssl_certificate {directory}/leaf.pem; ssl_certificate_key {directory}/leaf.pem;
                  create_full_put_path on; }}""")
    result = world.devbox("run", "sh", "-c", f"""
        put() {{ head -c $1 /dev/zero | curl -s --http{version} -T - https://{HOST}/$2; }}
        put 1000 small; for n in 1 2 3 4; do put {BUDGET} $n & done; wait""")
    assert [file.name for file in (directory / "files").iterdir()] == ["small"]
    assert (directory / "log").read_text().startswith(f"HTTP/{version}")
    assert BUDGET - 1000 < sent(world.logs()) <= BUDGET
    assert f"denied {HOST} (4x" in result.stderr and "limits.sent" in result.stderr


def test_of_uploads_side_by_side_those_that_fit_are_whole(world):
    limit(world)
    origin = world.https(HOST)
    run = Inside(world)
    head = request(HOST, "/", "PUT", "Content-Length: 60000\r\n")
    with run.tls(HOST) as first, run.tls(HOST) as second:
        first.sendall(head + b"x")
        wait_until(lambda: origin.requests, "the first head")
        assert ask(second, head).reason == "over_budget"
        assert ask(first, bytes(59_999)).status == 200
    assert len(origin.requests) == 1


def test_an_upload_that_is_turned_down_costs_only_its_head(world):
    limit(world)
    world.tcp(HOST, 443, lambda connection: (
        read_head(connection), connection.sendall(b"HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n")),
        tls=world.authority.server_context(HOST))
    world.write("body", bytes(60_000))
    upload = f"up --http1.1 --expect100-timeout 60 -H Expect:100-continue -T body https://{HOST}/;"
    assert statuses(world, upload * 3) == ["401"] * 3


def test_a_websocket_is_cut(world):
    limit(world)
    sink = Sink(world, greeting=SWITCH)
    run = Inside(world)
    with run.tls(HOST) as connection:
        connection.sendall(request(HOST, fields="Connection: Upgrade\r\nUpgrade: websocket\r\n"))
        assert b" 101 " in read_head(connection)
        flood(connection)
    (record,) = run.finish()
    assert (record["reason"], sent([record])) == ("over_budget", BUDGET)
    assert sink.total() <= BUDGET + len("Connection: Upgrade\r\nUpgrade: websocket\r\n")


def test_tunnels_share_the_budget(world):
    limit(world, allow=[f"tcp://{HOST}:5000", f"tcp://{HOST}:5001"])
    sink, late = Sink(world, 5000), Sink(world, 5001)
    run = Inside(world)
    with run.tcp(HOST, 5000) as connection:
        connection.sendall(bytes(1000))
        connection.shutdown(1)
        read_rest(connection)
    assert sink.total() == 1000
    floods = [threading.Thread(target=flood, args=(run.tcp(HOST, 5000),)) for _ in range(3)]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in floods:
            step(thread)
    flood(run.through_connect(f"{HOST}:5001"))
    assert [record["reason"] for record in run.finish()][1:] == ["over_budget"] * 4
    assert sink.total() <= BUDGET
    late.origin.assert_untouched()


def test_a_project_needs_no_trust_for_a_budget_and_cannot_raise_the_users(world):
    origin = world.https(HOST)
    world.write(world.home / ".config/devbox/config.json", json.dumps(
        {"network": {"allow": [HOST]}, "limits": {"sent": {"*": "1k"}}}))
    world.policy({"limits": {"sent": {"*": "1G", " UP.example.org ": "10M"}}}, trust=False)
    assert statuses(world, f"up -d {'x' * 2000} https://{HOST}/") == ["403"]
    origin.assert_untouched()
    assert "limits.sent" in world.devbox("policy", "check", HOST, check=True).stdout


@pytest.mark.parametrize("entry, cause", [
    ({HOST: 0}, "allows nothing"), ({HOST + "/a": "1M"}, "whole hosts"), ({HOST: "much"}, "size")])
def test_a_bad_budget_stops_the_launch(world, entry, cause):
    world.policy({"limits": {"sent": entry}}, trust=False)
    result = world.devbox("run", "true")
    assert result.returncode == 125 and cause in result.stderr


def test_replay_spends_a_drafts_budget(world):
    limit(world)
    world.https(HOST)
    world.write("body", bytes(40_000))
    assert statuses(world, f"for n in 1 2 3; do up -T body https://{HOST}/$n; done") == [
        "200", "200", "403"]

    def changes(limits):
        world.write("draft.json", json.dumps({"network": {"allow": [HOST]}, "limits": limits}))
        output = world.devbox("policy", "replay", "draft.json", "--json", check=True).stdout
        return [(each["path"], each["draft"]["reason"])
                for each in map(json.loads, output.splitlines())]
    assert changes({"sent": {HOST: BUDGET}}) == []
    assert changes({"sent": {HOST: 50_000}}) == [("/2", "over_budget")]
    assert [path for path, _ in changes({})] == ["/3"]
