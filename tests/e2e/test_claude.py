"""The main job: the real Claude Code client, sandboxed, against a mock of its API."""

import json
import os
import re
import signal

import pexpect

import pytest

from harness import wait_until
from harness.messages_api import FAKE_KEY, FINAL_TEXT, MessagesApi

KEY = {"ANTHROPIC_API_KEY": FAKE_KEY}
SANDBOXED = ("devbox", "run", "--proxy", "claude")


def ask(world, command, prompt, *flags, **options):
    result = world.run(*command, "-p", prompt, "--output-format", "json", *flags, env=KEY,
                       check=True, **options)
    return json.loads(result.stdout)


@pytest.mark.both_backends
def test_a_tool_using_exchange_is_confined_explained_and_logged(world):
    api = MessagesApi("curl -sS https://example.com/allowed",
                      "curl -sS https://example.org/other",
                      "echo made >result.txt; cat ~/.ssh/id_ed25519")
    world.https("api.anthropic.com", api)
    world.https("example.com")
    other = world.https("example.org")
    world.write(world.home / ".ssh/id_ed25519", "a private key")
    world.policy({"network": {"allow": ["example.com"]}})

    assert ask(world, SANDBOXED, "go", "--allowedTools", "Bash")["result"] == FINAL_TEXT

    allowed, refused, files = api.results
    assert allowed == "hello from example.com/allowed"
    assert "example.org" in refused and "devbox allow" in refused
    assert "No such file" in files
    assert (world.project / "result.txt").read_text() == "made\n"
    assert {call.headers["x-api-key"] for call in api.calls} == {FAKE_KEY}
    other.assert_untouched()
    assert "example.org" not in world.dns.queries

    records = [record for record in world.logs() if record["protocol"] == "https"]
    seen = [(r["decision"], r["method"], r["host"], r["path"].partition("?")[0], r["status"])
            for r in records]
    model_call = ("allow", "POST", "api.anthropic.com", "/v1/messages", 200)
    assert seen.count(model_call) == len(api.calls)
    assert ("allow", "GET", "example.com", "/allowed", 200) in seen
    denial = records[seen.index(("deny", "GET", "example.org", "/other", 403))]
    assert "curl" in denial["process"]["command"]
    assert "example.org" in world.devbox("logs", "--denied", check=True).stdout


def test_a_session_resumes_inside_and_outside(world):
    api = MessagesApi()
    world.https("api.anthropic.com", api)

    session = ask(world, SANDBOXED, "first, inside")["session_id"]
    ask(world, ["claude"], "second, outside", "--resume", session)
    ask(world, SANDBOXED, "third, inside", "--resume", session)

    history = json.dumps(api.calls[-1].json()["messages"])
    assert "first, inside" in history and "second, outside" in history


def test_other_projects_sessions_are_out_of_sight(world):
    world.https("api.anthropic.com", MessagesApi())
    elsewhere = world.write(world.home / "elsewhere/README", "").parent
    ask(world, ["claude"], "a private matter", cwd=elsewhere)
    search = "grep -rl 'a privat[e] matter' ~/.claude ~/.claude.json || echo nothing"
    assert world.sh(search).stdout != "nothing\n"

    assert world.devbox("run", "--profile", "claude", "sh", "-c", search).stdout == "nothing\n"


def test_it_runs_from_a_link_in_the_users_own_bin_directory(world):
    world.https("api.anthropic.com", MessagesApi())
    world.sh("""mkdir -p ~/.local/bin ~/.local/share/claude/versions
                cp "$(readlink -f "$(command -v claude)")" ~/.local/share/claude/versions/2
                ln -s ~/.local/share/claude/versions/2 ~/.local/bin/claude""")
    world.env["PATH"] = f"{world.home}/.local/bin:{world.env['PATH']}"
    assert ask(world, SANDBOXED, "go")["result"] == FINAL_TEXT


def test_an_interactive_session_suggests_rules_for_the_users_traffic_alone(world):
    world.https("api.anthropic.com", MessagesApi("git ls-remote https://github.com/a/b"))
    world.https("platform.claude.com")
    world.write(world.home / ".claude.json",
                json.dumps({"projects": {str(world.project): {"hasTrustDialogAccepted": True}}}))
    terminal = world.terminal(*SANDBOXED, "go", "--permission-mode", "default", "--allowedTools",
                              "Bash", env={"ANTHROPIC_AUTH_TOKEN": FAKE_KEY})
    terminal.expect("done\\.")
    wait_until(lambda: {"raw.githubusercontent.com", "downloads.claude.ai"}
               <= {record["host"] for record in world.logs("--denied")}, "Claude's own downloads")
    os.kill(terminal.pid, signal.SIGTERM)
    terminal.expect(pexpect.EOF)

    assert re.findall(r"devbox: denied (\S+) .*devbox allow", terminal.before) == ["github.com"]
    assert "denied optional traffic, as expected" in terminal.before


def test_a_base_url_takes_the_traffic_and_the_key(world):
    gateway = MessagesApi()
    world.https("gateway.example.com", gateway, port=8443)
    vendor = MessagesApi()
    world.https("api.anthropic.com", vendor)
    world.env["ANTHROPIC_BASE_URL"] = "https://gateway.example.com:8443/"

    assert ask(world, SANDBOXED, "go")["result"] == FINAL_TEXT

    assert {call.headers["x-api-key"] for call in gateway.calls} == {FAKE_KEY}
    assert not vendor.calls


def test_a_base_url_opens_its_own_path_and_no_port_of_the_host(world):
    def check(url, *arguments):
        return world.devbox(*arguments, env={"ANTHROPIC_BASE_URL": url})

    for path, status in ("/llm/v1/messages", 0), ("/admin", 1):
        assert check("https://example.com/llm", "policy", "check", "--profile", "claude",
                     f"https://example.com{path}").returncode == status
    refused = check("https://me:hunter2@example.com", *SANDBOXED[1:])
    assert refused.returncode == 125 and "hunter2" not in refused.stderr

    local = MessagesApi()
    world.http("localhost", local, port=8099, address="127.0.0.1")
    url = "http://localhost:8099"
    closed = check(url, "run", "--profile", "claude", "curl", url)
    assert closed.returncode == 7 and "run with --host-port 8099" in closed.stderr
    world.env["ANTHROPIC_BASE_URL"] = url
    ask(world, ("devbox", "run", "--host-port", "8099", "claude"), "go")
    assert local.calls and FAKE_KEY not in {call.headers["x-api-key"] for call in local.calls}


def test_a_program_of_the_enclosing_repository_gets_no_credentials(world):
    world.sh("git init -q; git init -q inner; cp /bin/true claude; cp /bin/true gh")
    world.write(world.home / ".config/devbox/config.json",
                json.dumps({"tools": {"gh": {"with": ["github"]}}}))
    for program in "../claude", "../gh":
        plan = world.devbox("run", "--dry-run", program, cwd=world.project / "inner", check=True)
        assert "\nsecret " not in plan.stdout
    assert "\nsecret " in world.devbox("run", "--dry-run", "gh", check=True).stdout
