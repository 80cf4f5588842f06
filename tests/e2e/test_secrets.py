"""Stand-ins: where values come from, where they go, and that they never come back."""

import base64
import gzip
import json
import subprocess
import threading

import pytest
from harness import Response, servers
from harness.process import TIMEOUT
from oauth import assert_kept_out
from wire import Inside, ask, read_until, replying, request

VALUE = "ghp_R3alV4lu3x9Qm2Lk7Zt5Wb8Nc1Vd6Hf0Jg4Ps"
ENV = {"TOKEN": VALUE}
HOST = "api.test"
BEARER = 'curl -sS -H "Authorization: Bearer $TOKEN"'


def bind(world, allow=(HOST, "other.test"), **entry):
    world.write(world.home / ".config/devbox/config.json", json.dumps(
        {"network": {"allow": allow}, "secrets": {"TOKEN": {"hosts": [HOST], **entry}},
         **world.backend_settings}))


def inside(world, script, *flags, env=ENV):
    return world.devbox("run", *flags, "sh", "-c", script, env=env, check=True).stdout


@pytest.mark.both_backends
def test_the_value_goes_to_its_host_in_its_header_over_tls_and_nowhere_else(world):
    bind(world)
    own, plain, other = world.https(HOST), world.http(HOST), world.https("other.test")
    stand_in = inside(world, f"""echo $TOKEN
        for url in https://{HOST} http://{HOST} https://other.test; do
          {BEARER} -H "X-Note: $TOKEN" -d $TOKEN $url/$TOKEN >/dev/null
        done; curl -sS -u me:$TOKEN https://{HOST} >/dev/null""").strip()

    assert stand_in != VALUE and len(stand_in) == len(VALUE) and stand_in.startswith("ghp_")
    swapped, basic = own.requests
    assert swapped.headers.pop("authorization") == f"Bearer {VALUE}"
    assert basic.headers["authorization"] == "Basic " + base64.b64encode(
        f"me:{VALUE}".encode()).decode()
    for seen in (swapped, *plain.requests, *other.requests):
        assert stand_in in repr(seen) and VALUE not in repr(seen)
    assert len(plain.requests) == len(other.requests) == 1


def test_trace_keeps_the_stand_in(world):
    bind(world)
    origin = world.https(HOST)
    inside(world, f"{BEARER} -X TRACE https://{HOST}")
    (seen,) = origin.requests
    assert seen.headers["authorization"].startswith("Bearer ghp_") and VALUE not in repr(seen)


def test_nothing_is_sent_past_a_denial_or_to_an_unverified_origin(world):
    bind(world)
    origin = world.https(HOST, tls=world.authority.server_context("wrong.test"))
    assert "devbox blocked" in inside(world, f"{BEARER} https://{HOST}/no", "--deny", f"{HOST}/no")
    origin.assert_untouched()
    assert "certificate" in inside(world, f"{BEARER} https://{HOST}/")
    assert not origin.requests


def compress(coding, data):
    if coding == "zstd":
        return subprocess.check_output(["zstd"], input=data)
    if coding == "br":
        script = "fs.writeFileSync(1, zlib.brotliCompressSync(fs.readFileSync(0)))"
        return subprocess.check_output(["node", "-e", script], input=data)
    return gzip.compress(data) if coding == "gzip" else data


@pytest.mark.parametrize("coding", ["identity", "gzip", "br", "zstd"])
def test_an_echo_shows_the_stand_in(world, coding):
    def echo(seen):
        sent = seen.headers["authorization"]
        body = compress(coding, b"." * 3_000_000 + f"\n{sent}\n".encode())
        pieces = [body[:-20], *(bytes([byte]) for byte in body[-20:])]
        return Response(pieces, headers={"X-Seen": sent, "Content-Encoding": coding})
    bind(world)
    world.https(HOST, echo)
    lines = inside(world, f"""echo $TOKEN; printf me:$TOKEN | base64
        {BEARER} -i --compressed https://{HOST} | tr -d '.\r'
        curl -sSi --compressed -u me:$TOKEN https://{HOST} | tr -d '.\r'""").lower().splitlines()
    for form in (f"bearer {lines[0]}", f"basic {lines[1]}"):
        assert form in lines and f"x-seen: {form}" in lines


def test_a_later_reply_is_scrubbed_too_and_an_unreadable_one_is_withheld(world):
    bind(world)
    world.https(HOST, lambda seen: Response(VALUE, headers={"Content-Encoding": seen.path[1:]}))
    stand_in, stored, refusal = inside(world, f"""echo $TOKEN; curl -sS https://{HOST}/identity
        echo; curl -sS https://{HOST}/compress""").splitlines()
    assert stored == stand_in and "cannot be searched" in refusal
    assert world.logs()[-1]["status"] == 502


def test_a_broken_reply_that_quotes_the_value_does_not_show_it(world):
    bind(world)
    answer = f"HTTP/1.1 200 OK\r\nTransfer-Encoding: {VALUE}\r\n\r\n".encode()
    world.tcp(HOST, 443, replying(answer), tls=world.authority.server_context(HOST))
    assert_kept_out(world, [VALUE], inside(world, f"{BEARER} https://{HOST}"))


def test_an_event_stream_is_not_delayed(world):
    heard = threading.Event()

    def events():
        yield b"data: first\n\n"
        heard.wait(TIMEOUT * 2)
    bind(world)
    world.https(HOST, lambda seen: Response(events()))
    connection = Inside(world, env=ENV).tls(HOST)
    connection.sendall(request(HOST))
    read_until(connection, b"data: first\n\n")
    heard.set()


@pytest.mark.both_backends
def test_the_value_is_nowhere_in_the_sandbox_the_state_or_a_command_line(world):
    bind(world)
    env = {**ENV, "COPY": f"x{VALUE}"}
    run = world.start("devbox", "run", "--env", "TOKEN", "--env", "COPY", "sh", "-c",
                      "cat /proc/*/environ /proc/*/cmdline; echo sear''ched; read end", env=env)
    run.wait_for("searched")
    assert "COPY=xghp_" in run.stdout
    # The kernel gives the /proc entries of a process that it will not dump to root.
    assert world.sh(f"cat /proc/{run.popen.pid}/environ", check=False).returncode != 0
    plan = world.devbox("run", "--dry-run", "true", env=env, check=True).stdout
    assert f"TOKEN from the variable TOKEN, in Authorization to {HOST}" in plan
    assert_kept_out(world, [VALUE], run.stdout, plan, repr(world.processes()))


@pytest.mark.parametrize("source", ["env", "file", "command"])
def test_sources(world, source):
    file = world.write(world.home / "token", f"\ufeff{VALUE}\r\n")
    bind(world, header="X-Key",
         **{source: {"env": "ELSE", "file": "~/token", "command": ["cat", str(file)]}[source]})
    origin = world.https(HOST)
    inside(world, f'curl -sS -H "x-key: $TOKEN" https://{HOST}', env={"ELSE": VALUE})
    assert origin.requests[0].headers["x-key"] == VALUE


def test_a_value_given_with_env_stays_outside_too(world):
    bind(world)
    origin = world.https(HOST)
    output = inside(world, f"echo $TOKEN; {BEARER} https://{HOST}", "--env", f"TOKEN={VALUE}",
                    env={"TOKEN": "the host's own"})
    assert origin.requests[0].headers["authorization"] == f"Bearer {VALUE}" and VALUE not in output


@pytest.mark.parametrize("entry, cause", [
    ({}, "the variable TOKEN gives no value"),
    ({"command": ["sh", "-c", "echo $ELSE; echo $ELSE >&2; exit 3"]}, "exited with status 3"),
    ({"command": ["sh", "-c", "echo $ELSE; echo $ELSE"]}, "several lines"),
    ({"command": ["echo", "short"]}, "shorter than 8 bytes"),
    ({"command": ["planted"]}, "not installed outside"),
    ({"command": ["sh", "-c", "planted"]}, "exited with status 127"),
    ({"command": ["sh", "~/project/planted"]}, "which a sandbox can change"),
    ({"file": "~/project/planted"}, "a directory that the sandbox sees"),
    ({"hosts": [f"{HOST}/v1/**"]}, "bound to a whole host"),
    ({"hosts": [f"http://{HOST}"]}, "only over HTTPS"),
    ({"header": "Authorization: Bearer"}, "not the name of a header")])
def test_a_bad_entry_stops_the_launch_with_its_cause(world, entry, cause):
    world.write("planted", f"#!/bin/sh\necho {VALUE}", 0o755)
    bind(world, **entry)
    env = {"ELSE": VALUE, "PATH": f"{world.project}:.:{world.env['PATH']}"}
    result = world.devbox("run", "true", env=env)
    assert result.returncode == 125 and cause in result.stderr and VALUE not in result.stderr


def test_a_script_that_starts_in_the_home_keeps_its_text(world):
    world.write(world.home / "fetch", f'#!/bin/sh\n[ "$1" = vault://a/../b/ ] && echo {VALUE}',
                0o755)
    bind(world, command=["sh", "-c", "~/fetch vault://a/../b/"])
    world.devbox("run", "true", check=True)


def test_a_dry_run_runs_no_command_and_an_optional_secret_may_be_missing(world):
    bind(world, command=["touch", str(world.home / "ran")], optional=True)
    world.devbox("run", "--dry-run", "true", check=True)
    assert not (world.home / "ran").exists()
    assert inside(world, "echo ${TOKEN-unset}", env={}) == "unset\n"


def test_a_project_needs_trust_for_a_secret_and_cannot_name_a_command(world):
    world.policy({"secrets": {"TOKEN": {"hosts": [HOST]}}}, trust=False)
    assert world.devbox("run", "true", env=ENV).returncode == 125
    assert f"sends your real TOKEN to {HOST}" in world.devbox("trust", "--yes").stderr
    for source in ({"command": ["id"]}, {"file": "~/token"}):
        world.policy({"secrets": {"TOKEN": {"hosts": [HOST], **source}}}, trust=False)
        assert "cannot be set in this file" in world.devbox("trust", "--yes").stderr


@pytest.mark.parametrize("pin", [True, False])
def test_pinning(world, pin):
    bind(world, pin=pin)
    origin, _ = world.https(HOST), world.https("other.test")
    run = Inside(world, env=ENV)

    def send(fields, target="/", host=HOST):
        return ask(run.tls(host), request(host, target, fields=fields))
    foreign = [send("Authorization: Bearer theirs\r\n"), send("X-Api-Key: theirs\r\n"),
               send("", "/?access_token=theirs")]
    assert [reply.status for reply in foreign] == [403 if pin else 200] * 3
    assert send("Cookie: session=theirs\r\n").status == 200
    assert send("Authorization: Bearer theirs\r\n", host="other.test").status == 200
    assert repr(origin.requests).count("theirs") == (0 if pin else 4)
    refused = [r["reason"] for r in run.finish() if r["decision"] == "deny"]
    assert refused == ["foreign_credential"] * (3 if pin else 0)


def test_a_tunnel_does_not_get_around_a_pin(world):
    bind(world, allow=[f"tcp://{HOST}:443", f"tcp://{HOST}:22"])
    origin = world.https(HOST)
    world.tcp(HOST, 22, lambda connection: connection.sendall(b"SSH-2.0\n"))
    run = Inside(world, env=ENV)
    assert read_until(run.tcp(HOST, 22), b"\n") == b"SSH-2.0\n"
    with pytest.raises(OSError):
        run.tls(HOST)
    origin.assert_untouched()
    assert "foreign_credential" in [record["reason"] for record in run.finish()]


@pytest.mark.parametrize("kept", ["gh", "GITHUB_TOKEN"])
def test_with_github_logs_in_git_and_gh(world, kept):
    remote = servers.private_github_repository(world, VALUE)
    api = world.https("api.github.com", lambda seen: Response.json({"login": "someone"}))
    if kept == "gh":
        world.write(world.home / ".config/gh/hosts.yml", f"github.com:\n  oauth_token: {VALUE}\n")

    output = inside(world, f"""set -e; git clone -q https://github.com/owner/repo.git; cd repo
        {servers.GIT} commit -qm Second --allow-empty; git push -q
        gh api user --jq .login; gh auth token""", "--with", "github",
                    "--allow", "@github-push:owner/repo", env={} if kept == "gh" else {kept: VALUE})
    assert output.startswith("someone\nghp_")
    assert api.requests[0].headers["authorization"] == f"token {VALUE}"
    assert "Second" in world.sh(f"git -C {remote} log").stdout
    assert_kept_out(world, [VALUE], output)
