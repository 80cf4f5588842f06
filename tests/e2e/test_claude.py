"""The main job: the real Claude Code client, sandboxed, against a mock of its API."""

import json

from harness.messages_api import FAKE_KEY, FINAL_TEXT, MessagesApi

KEY = {"ANTHROPIC_API_KEY": FAKE_KEY}
SANDBOXED = ("devbox", "run", "--proxy", "claude")


def ask(world, command, prompt, *flags, **options):
    result = world.run(*command, "-p", prompt, "--output-format", "json", *flags, env=KEY,
                       check=True, **options)
    return json.loads(result.stdout)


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
