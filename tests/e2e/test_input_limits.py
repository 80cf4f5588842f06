"""Input far past a limit of docs/reference/limits.md is refused before it is taken in.

The input is endless or huge and the memory is capped, so a devbox that read on could not pass.
"""

import contextlib
import json
import os
import select
import threading
from pathlib import Path

import pytest

from faults import Clock, project_state
from forks import forked
from harness import servers, wait_until
from harness.process import TIMEOUT
from oauth import Accounts
from projects import inside, make_repository
from test_logins import log_in_on_host
from wire import Inside, Reply, ask, read_head, read_rest, request

pytestmark = pytest.mark.release_only

CAP = "prlimit", f"--data={256 << 20}"
HOST = "a.test"
HUGE = 1 << 40


def huge(world, path):
    os.truncate(file := world.write(path, ""), HUGE)
    return file


def policy(text):
    return lambda world: world.write(".devbox.json", text)


def secret(**source):
    def prepare(world):
        huge(world, world.home / "huge")
        world.write(world.home / ".config/devbox/config.json",
                    json.dumps({"secrets": {"KEY": {"hosts": [HOST], **source}}}))
    return prepare


LAUNCHES = {
    "a policy's size": (lambda world: huge(world, ".devbox.json"), "1048576 bytes"),
    "the config's size": (lambda world: huge(world, world.home / ".config/devbox/config.json"),
                          "1048576 bytes"),
    "depth": (policy("[" * 1_000_000), "deeper than 32 levels"),
    "the most values": (policy('{"fs": {"hide": [' + "0," * 500_000 + "]}}"), "takes a string"),
    "a rule's path": (policy(json.dumps({"network": {"deny": ["a.test/" + "*a" * 400_000]}})),
                      "longer than 1024 bytes"),
    "a glob": (policy(json.dumps({"fs": {"hide": ["*a" * 400_000]}})), "longer than 1024 bytes"),
    "a secret's file": (secret(file="~/huge"), "16384 bytes"),
    "a secret's command": (secret(command=["yes"]), "16384 bytes"),
}


@pytest.mark.parametrize("limit", LAUNCHES)
def test_a_launch_past_a_limit_is_refused_in_a_few_words(world, limit):
    prepare, cause = LAUNCHES[limit]
    prepare(world)
    result = world.run(*CAP, "devbox", "run", "--proxy", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert cause in result.stderr[:2000] and len(result.stderr) < 2000


def test_huge_files_in_the_project_are_masked_guarded_and_listed_without_being_read(world):
    huge(world, ".env")
    huge(world, ".envrc")
    script = f"wc -c <.env; truncate -s {HUGE} .mcp.json"
    for flags, told in ([], "File too large"), (["--direct"], ".mcp.json cannot be checked"):
        result = world.run(*CAP, "devbox", "run", *flags, "sh", "-c", script)
        assert int(result.stdout) < 4096 and told in result.stderr
        assert not (world.project / ".mcp.json").exists()
    forked(world, f"truncate -s {HUGE} data")
    assert "data" in world.run(*CAP, "devbox", "fork", "diff", "try", check=True).stdout
    world.run(*CAP, "devbox", "fork", "apply", "try", check=True)
    assert (world.project / "data").stat().st_size == HUGE


def test_an_index_whose_short_names_stand_for_long_ones_is_not_spelled_out(world):
    entry = bytes(60) + b"\x0f\xfe\0"
    count = 100_000
    (world.project / "index").write_bytes(b"DIRC\0\0\0\4" + count.to_bytes(4, "big") + entry +
                                          b"a" * 0xffe + b"\0" + (entry + b"\0") * count)
    world.run(*CAP, "devbox", "run", "--fork=try", "--fork-project", "rm", "index", check=True)
    (world.project / "index").touch()
    world.run(*CAP, "devbox", "fork", "apply", "try", check=True)
    assert not (world.project / "index").exists()


def pour(connection, opening, filling):
    """Goes on until the peer answers or leaves."""
    with contextlib.suppress(OSError):
        connection.sendall(opening)
        while not select.select([connection], [], [], 0)[0]:
            connection.sendall(filling * ((1 << 16) // len(filling)))


CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nHost: a.test\r\n"
OK = b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize("opening, filling, reason", [
    (b"GET /", b"a", "head_too_large"),
    (POST + b"A: ", b"a", "head_too_large"),
    (POST, b"A: a\r\n", "head_too_large"),
    (POST + CHUNKED + b"1;", b"a", "bad_request"),
    (POST + CHUNKED + b"0\r\n", b"A: a\r\n", "head_too_large")])
def test_an_endless_request_is_refused_and_logged(world, opening, filling, reason):
    world.http(HOST)
    run = Inside(world, "--allow", HOST, wrapper=CAP)
    pour(run.tcp(HOST, 80), opening, filling)
    assert [record["reason"] for record in run.finish()] == [reason]


@pytest.mark.parametrize("opening, filling", [
    (OK + b"A: ", b"a"), (OK, b"A: a\r\n"), (b"", b"HTTP/1.1 103 Early Hints\r\n\r\n"),
    (OK + CHUNKED + b"1;", b"a"), (OK + CHUNKED + b"0\r\n", b"A: a\r\n")])
def test_an_endless_reply_is_cut_off_and_logged(world, opening, filling):
    world.tcp(HOST, 80, lambda origin: (read_head(origin), pour(origin, opening, filling)))
    result = world.run(*CAP, "devbox", "run", "--allow", HOST, "curl", "-f", f"http://{HOST}")
    assert result.returncode in (18, 22, 56), result.stderr
    assert [record["reason"] for record in world.logs()] == ["bad_response"]


def test_a_path_with_endless_readings_is_refused_and_its_record_is_cut(world):
    origin = world.https(HOST)
    run = Inside(world, "--allow", HOST, "--deny", f"{HOST}/admin/**", wrapper=CAP)
    path = "/a;b/..%2f/.\\%252e%25252e//c./" * 2000
    assert run.get(HOST, path).reason == "ambiguous_path"
    [record] = run.finish()
    assert record["path"] == path[:2048] + "\u2026"
    origin.assert_untouched()


def test_an_endless_token_request_is_refused(world):
    accounts = Accounts()
    world.https("platform.claude.com", accounts)
    log_in_on_host(world, accounts)
    run = Inside(world, "--profile", "claude", wrapper=CAP)
    head = request("platform.claude.com", "/v1/oauth/token", "POST", f"Content-Length: {HUGE}\r\n")
    assert ask(run.tls("platform.claude.com"), head + b"a" * ((64 << 10) + 1)).status == 413
    assert [record["status"] for record in run.finish()] == [413]
    assert not accounts.grants


def test_a_log_with_a_huge_line_is_read_past_it(world):
    inside(world, "curl -s http://first.test", "--proxy")
    [log] = project_state().glob("logs/*.jsonl")
    last = log.read_text().splitlines()[1]
    os.truncate(log, 400 << 20)
    with log.open("a") as file:
        file.write("\n" + last.replace("first.test", "second.test") + "\n")
    for flags in (), ("-n", "2"):
        shown = world.run(*CAP, "devbox", "logs", *flags, check=True).stdout
        assert "first.test" in shown and "second.test" in shown


def test_ports_past_the_limit_are_not_published(world):
    flags = [f"--publish={20000 + number}" for number in range(257)]
    result = world.run(*CAP, "devbox", "run", *flags, "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "") and "256 ports" in result.stderr


def test_questions_past_the_limit_are_denied_at_once(world):
    world.write(world.home / ".config/devbox/config.json", '{"network": {"ask_seconds": 600}}')
    run = Inside(world, "--ask", wrapper=CAP)
    held = [run.tcp(f"{number}.test", 80) for number in range(257)]
    for number, connection in enumerate(held):
        connection.sendall(request(f"{number}.test"))
    [surplus] = select.select(held, [], [], TIMEOUT)[0]
    assert Reply(surplus).status == 403


def test_a_guarded_file_is_held_among_any_number_of_directories(world):
    world.sh("seq 4200 | xargs mkdir; mkdir -p 4200/a/b")
    result = world.run(*CAP, "devbox", "run", "sh", "-c",
                       "ls -R >/dev/null; echo x >4200/a/b/.envrc", check=True)
    assert "held in the sandbox: 4200/a/b/.envrc" in result.stderr
    assert not (world.project / "4200/a/b/.envrc").exists()


def test_connections_to_an_agent_past_the_limit_are_closed_until_one_ends(world):
    servers.ssh_agent(world)
    world.devbox("run", "--with", "ssh-agent", "python3", "-c", r"""
import contextlib, os, socket
def served():
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.environ["SSH_AUTH_SOCK"])
    with contextlib.suppress(ConnectionError):
        connection.sendall(b"\0\0\0\1\x0b")
        return connection.recv(99) and connection
held = [served() for _ in range(65)]
assert [bool(connection) for connection in held] == [True] * 64 + [False]
held[0].close()
while not served():
    pass
""", check=True)


def test_a_report_holds_the_latest_records_and_says_so(world):
    inside(world, "true")
    line = ('{"id":%d,"time":"2027-01-02T07:00:02.000Z","decision":"deny","reason":"no_rule",'
            '"protocol":"http","host":"%s","port":80,"duration_ms":1}\n')
    [log] = project_state().glob("logs/*.jsonl")
    with log.open("a") as file:
        file.write(line % (1, "first.test") + line % (2, "second.test"))
        file.writelines(line % (number, HOST) for number in range(3, 2_000_002))
    result = world.run(*CAP, "devbox", "report", check=True)
    assert "only the latest 2000000 records" in result.stderr
    page = Path(result.stdout.strip()).read_text()
    assert ("first.test" in page, "second.test" in page) == (False, True)


def test_a_huge_index_is_not_read_and_the_guards_hold(world):
    make_repository(world, "echo good >.envrc")
    huge(world, ".git/index")
    result = world.run(*CAP, "devbox", "run", "sh", "-c", "echo x >.mcp.json; echo bad >.envrc",
                       check=True)
    assert "held in the sandbox: .envrc, .mcp.json" in result.stderr
    assert (world.project / ".envrc").read_text() == "good\n"


def test_lookups_past_the_limit_wait_their_turn(world):
    origin, answer = world.http("*.a.test"), threading.Event()
    world.dns.set("*.a.test", origin.address, hold=answer)
    run = Inside(world, "--allow", "*.a.test", wrapper=Clock(world, slowness=20).prefix)
    clients = {f"{number}.a.test": run.tcp(f"{number}.a.test", 80) for number in range(100)}
    for name, client in clients.items():
        client.sendall(request(name))
    wait_until(lambda: len(set(world.dns.queries)) >= 64)
    assert run.get("denied.test").status == 403
    assert len(set(world.dns.queries)) == 64
    answer.set()
    assert {Reply(client).status for client in clients.values()} == {200}


def test_costly_bodies_past_the_limit_are_refused(world):
    world.tcp(HOST, 80, read_rest)
    world.write(".env", "KEY=Zq7Lm2XwRt5Yb8Nc3Vd6\n")
    run = Inside(world, "--allow", HOST, wrapper=CAP)
    head = request(HOST, "/", "PUT", "Content-Encoding: zstd\r\nContent-Length: 99\r\n")
    held = [run.tcp(HOST, 80) for _ in range(33)]
    for connection in held:
        connection.sendall(head + b"\x28\xb5\x2f\xfd")
    [surplus] = select.select(held, [], [], TIMEOUT)[0]
    assert Reply(surplus).reason == "too_many_requests"
