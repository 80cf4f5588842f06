"""A login's callback is published, on whichever port it listens, and no other listener is."""

import json
import re
import socket
from http.client import HTTPConnection
from urllib.parse import parse_qsl, urlsplit

import pytest
from harness import Response, wait_until
from oauth import Accounts, assert_kept_out

# Listens on each of its arguments, and names the port that each line of its input holds.
LISTENER = """
import os, socket, sys
servers = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[1:]]
link = os.environ["XDG_RUNTIME_DIR"] + "/devbox-login-port"
print("listening", flush=True)
for line in sys.stdin:
    os.symlink(line.strip(), link + ".new")
    os.rename(link + ".new", link)
    servers.append(socket.create_server(("127.0.0.1", 3000 + len(servers))))
"""


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def published(world):
    return [record["port"] for record in world.logs() if record["reason"] == "published"]


def test_claude_logs_in_through_its_callback(world):
    accounts = Accounts()
    world.https("platform.claude.com", accounts)
    world.https("api.anthropic.com", accounts.guarding(lambda request: Response.json({})))
    login = world.terminal("devbox", "run", "claude", "auth", "login")
    login.expect(re.compile(r"without pasting a code, open (\S+)\s"))
    query = dict(parse_qsl(urlsplit(login.match[1]).query))
    callback = urlsplit(query["redirect_uri"])

    wait_until(lambda: published(world) == [callback.port])
    browser = HTTPConnection("127.0.0.1", callback.port)
    browser.request("GET", f"{callback.path}?code=good-code&state={query['state']}")
    login.expect("Login successful")
    login.expect("is saved in ~/.claude/.credentials.json")
    browser.close()

    assert accounts.grants[0]["redirect_uri"] == query["redirect_uri"]
    saved = json.loads((world.home / ".claude/.credentials.json").read_text())
    assert saved["claudeAiOauth"]["refreshToken"] == accounts.refresh
    assert_kept_out(world, accounts.issued)


@pytest.mark.parametrize("profile, expected", [("claude", [61001, 61002]), ("codex", [])])
def test_only_one_high_port_is_a_callback_at_a_time(world, profile, expected):
    world.write("listener.py", LISTENER)
    ports = 61001, 61002, 61003, 5432
    run = world.start("devbox", "run", "--profile", profile, "python3", "listener.py", *ports)
    run.wait_for("listening")
    for turn, named in enumerate([61001, 61002, 5432, 65536 + 61003]):
        run.send(f"{named}\n")
        # The hint for a listener that came after the name shows that devbox has read the name.
        run.wait_for(f"devbox forward {3000 + len(ports) + turn}")
        wait_until(lambda: list(filter(is_open, ports)) == [named] * (named in expected))
    assert published(world) == expected
    wait_until(lambda: re.findall(r"port (\d+) is published", run.stderr) == [*map(str, expected)])


def test_a_callback_whose_port_is_taken_is_named(world):
    world.write("listener.py", LISTENER)
    with socket.create_server(("127.0.0.1", 53692)):
        run = world.start("devbox", "run", "--profile", "pi", "python3", "listener.py", 53692)
        run.wait_for("cannot publish port 53692")


def test_any_other_page_goes_to_the_usual_opener(world):
    world.write("bin/xdg-open", '#!/bin/sh\necho "opened $1 with [$BROWSER]"\n', 0o755)
    script = 'PATH=$PWD/bin:$PATH DISPLAY=:0 "$BROWSER" https://example.com/'
    run = world.terminal("devbox", "run", "--profile", "claude", "sh", "-c", script)
    run.expect_exact("opened https://example.com/ with []")


@pytest.mark.parametrize("host, flags, sees_display", [
    ({"WAYLAND_DISPLAY": "w"}, [], True), ({}, [], False), ({"DISPLAY": ":0"}, ["-p"], False)])
def test_gemini_is_given_a_published_port_and_a_display_if_the_host_has_one(
        world, host, flags, sees_display):
    world.write("listener.py", LISTENER)
    script = 'echo "[$MIR_SOCKET$WAYLAND_DISPLAY]"; exec python3 listener.py $OAUTH_CALLBACK_PORT'
    run = world.start("devbox", "run", "--profile", "gemini", "sh", "-c", script, *flags, env=host)
    run.wait_for("port 14550 is published")
    run.wait_for("[/dev/null]" if sees_display else "[]")
    assert is_open(14550)
