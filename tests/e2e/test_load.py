"""Many connections, many requests, many runs, and clients that misbehave meanwhile."""

import collections
import resource
import threading

import pytest

from faults import Clock
from harness import MEMORY_FACTOR, Response, peak_mebibytes, servers, wait_until
from harness.process import TIMEOUT
from wire import Inside, Reply, request

HOST = "a.test"


@pytest.fixture(autouse=True)
def enough_descriptors():
    before = soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 9000), max(hard, 9000)))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def quick_origin(world):
    address = world.address_of(HOST)
    pem = world.write(world.home / "origin.txt", world.authority.issue(HOST))
    servers.nginx(world, world.home / "origin", address, 80, f"""
        access_log off; ssl_certificate {pem}; ssl_certificate_key {pem};
        server {{ listen {address}:80; listen {address}:443 ssl http2; return 200 ok; }}""")


def log_bytes(world):
    return sum(file.stat().st_size for file in world.home.glob(".local/state/devbox/**/*.jsonl"))


def tell(shell, command):
    """Runs a command in a sandboxed shell, and returns what it printed."""
    before = len(shell.stdout)
    shell.send(f"{command} </dev/null; echo '(end)'\n")
    wait_until(lambda: shell.stdout[before:].endswith("(end)\n"), command)
    return shell.stdout[before:]


CROWD = """
import socket
crowd = [socket.create_connection(("a.test", 80)) for _ in range(2000)]
for connection in crowd:
    connection.sendall(b"GET / HTTP/1.1\\r\\nHost: a.test\\r\\n\\r\\n")
print(sum(connection.recv(12) == b"HTTP/1.1 200" for connection in crowd))
"""


def test_4000_requests_at_once(world):
    held = []
    world.tcp(HOST, 80, lambda connection: held.append(connection.dup()))
    world.write("crowd.py", CROWD)
    # The proxy waits five seconds to learn a connection's process, and thirty for a head.
    shell = world.start(*Clock(world, slowness=10).prefix, "devbox", "run", "--allow", HOST, "bash")
    shell.send("python3 crowd.py & python3 crowd.py </dev/null; wait\n")
    wait_until(lambda: len(held) == 4000)
    for connection in held:
        with connection:
            assert connection.recv(4096).startswith(b"GET / ")
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
    wait_until(lambda: shell.stdout.count("2000") == 2)
    assert peak_mebibytes(shell.pid) < 200 * MEMORY_FACTOR
    assert shell.wait() == 0
    records = collections.Counter(
        (record["status"], (record["process"] or {}).get("command")) for record in world.logs())
    assert records == {(200, "python3 crowd.py"): 4000}


def test_many_busy_clients_keep_their_origin_connections(world):
    count = 300
    all_asked = threading.Barrier(count, timeout=TIMEOUT)
    origin = world.http(HOST, lambda _: Response(str(all_asked.wait())))
    inside = Inside(world, "--allow", HOST, wrapper=Clock(world, slowness=100).prefix)
    crowd = [inside.tcp(HOST, 80) for _ in range(count)]
    for _ in range(2):
        for connection in crowd:
            connection.sendall(request(HOST))
        assert {Reply(connection).status for connection in crowd} == {200}
    assert origin.connections == count


def test_process_is_named_when_two_connections_have_one_source_port(world):
    world.http("*.test")
    world.write("twice.py", """
import http.client, socket
for host in "a.test", "b.test":
    connection = http.client.HTTPConnection(host)
    connection.sock = globals()[host] = socket.socket()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    connection.sock.bind(("", 20000))
    connection.sock.connect((host, 80))
    connection.request("GET", "/")
    connection.getresponse().read()
""")
    world.devbox("run", "--allow", "*.test", "python3", "twice.py", check=True)
    assert [record["process"]["command"] for record in world.logs()] == ["python3 twice.py"] * 2


@pytest.mark.release_only
@pytest.mark.parametrize("version", ["--h1 -c16", "-c2 -m8"])
def test_many_requests_take_flat_memory_and_each_has_a_record(world, version):
    quick_origin(world)
    shell = world.start("devbox", "run", "--allow", HOST, "bash")
    peaks = []
    for count in 4000, 16000:
        assert f" {count} 2xx" in tell(shell, f"h2load {version} -n{count} https://{HOST}/")
        peaks.append(peak_mebibytes(shell.pid))
    assert peaks[1] - peaks[0] < 0.5
    assert shell.wait() == 0
    assert collections.Counter(record["status"] for record in world.logs()) == {200: 20000}


def test_20_runs_of_one_project_at_once(world):
    together = threading.Barrier(20, timeout=TIMEOUT)
    world.https(HOST, lambda _: Response(str(together.wait())))
    world.sh("git init -q")
    world.policy({"network": {"allow": [HOST]}})
    runs = [world.start("devbox", "run", "sh", "-ec",
                        f"curl -fsS https://{HOST}/{number} >{number}; touch ~/{number}")
            for number in range(20)]
    assert [(run.wait(), run.stdout) for run in runs] == [(0, "")] * 20, [r.stderr for r in runs]
    assert {int((world.project / str(number)).read_text()) for number in range(20)} == {*range(20)}
    records = world.logs()
    assert sorted(int(record["path"][1:]) for record in records) == list(range(20))
    assert len({record["run"] for record in records}) == 20
    assert world.devbox("run", "sh", "-c", "ls ~ | grep -c '^[0-9]'").stdout == "20\n"
    wait_until(lambda: not world.processes(), "every process to end")


# Each goes on until it is ended, and says when it is under way.
NUISANCES = """
import contextlib, itertools, socket, sys, threading, time

def connect(host="a.test", port=80):
    return socket.create_connection((host, port))

def discard(connection):
    with contextlib.suppress(OSError):
        while connection.recv(1 << 20):
            pass

def pour(opening, filling, host="a.test"):
    connection = connect(host)
    threading.Thread(target=discard, args=[connection]).start()
    connection.sendall(opening)
    while True:
        yield
        connection.sendall(filling * ((1 << 20) // len(filling)))

def idle():
    crowd = [connect() for _ in range(4096)]
    time.sleep(1.5)
    while crowd:
        yield time.sleep(1)

def slow():
    crowd = [connect() for _ in range(1000)]
    for byte in itertools.chain(b"GET /", itertools.repeat(65)):
        for connection in crowd:
            connection.send(bytes([byte]))
        yield time.sleep(0.1)

def denied_requests():
    return pour(b"", b"GET / HTTP/1.1\\r\\nHost: b.test\\r\\n\\r\\n", "b.test")

def empty_lines():
    return pour(b"GET / HTTP/1.1\\r\\nHost: a.test\\r\\n\\r\\n", b"\\r\\n")

def tiny_chunks():
    return pour(b"PUT / HTTP/1.1\\r\\nHost: a.test\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n",
                b"1\\r\\nx\\r\\n")

def denied_connections():
    for count in itertools.count():
        connect("b.test", 22).close()
        if count >= 500:
            yield

def refused_lookups():
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        for count in itertools.count():
            query = b"id\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\7%07d\\1b\\4test\\0\\0\\x10\\0\\1" % count
            asker.sendto(query, ("198.19.0.1", 53))
            asker.recv(512)
            if count >= 500:
                yield

said = False
while True:
    with contextlib.suppress(OSError):
        for _ in globals()[sys.argv[1]]():
            said = said or not open("started", "w").close()
"""


@pytest.mark.parametrize("kind", ["idle", "slow", "denied_requests", "empty_lines", "tiny_chunks",
                                  "denied_connections", "refused_lookups"])
def test_honest_client_is_served_beside_a_nuisance(world, kind):
    quick_origin(world)
    world.write("nuisance.py", NUISANCES)
    shell = world.start("devbox", "run", "--allow", HOST, "bash")
    shell.send(f"python3 nuisance.py {kind} </dev/null &\n")
    wait_until((world.project / "started").exists)
    for _ in range(5):
        assert tell(shell, f"curl -fsS https://{HOST}/honest") == "ok(end)\n", shell.stderr
    assert "Running" in tell(shell, "jobs")
    assert peak_mebibytes(shell.pid) < 200 * MEMORY_FACTOR
    assert shell.wait() == 0
    honest = [record for record in world.logs() if record["path"] == "/honest"]
    assert [(record["process"] or {}).get("command") for record in honest] == ["curl"] * 5


def test_flood_of_denials_is_counted_in_little_room_and_buries_no_other(world):
    world.write("urls", "".join(f"http://flood.test/{number}\n" for number in range(30000)))
    world.devbox("run", "--allow", HOST, "sh", "-c",
                 "h2load --h1 -m32 -n30000 -i urls && curl -s https://other.test/once", check=True)
    assert log_bytes(world) < 2 << 20
    counts = collections.Counter()
    for record in world.logs():
        counts[record["host"]] += record.get("count", 1)
    assert counts == {"flood.test": 30000, "other.test": 1}
