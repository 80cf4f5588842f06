"""What /etc/devbox/policy.json grants and rules out, presets of a team, and taking rules back."""

import json

import pytest

from harness import Response, wait_until
from projects import inside
from test_logs import configure, paths_in
from wire import Inside, read_rest


def organisation(world, **policy):
    world.write("/etc/devbox/policy.json", json.dumps(policy))


@pytest.mark.parametrize("flags", [["--net"], ["--learn"], ["--ask", "--allow", "example.com"],
                                   ["--allow", "example.com", "--allow", "example.org"],
                                   ["--allow", "example.com", "--allow", "tcp://example.org:443"]])
def test_nothing_allows_more_than_the_ceiling(world, flags):
    within, beyond = world.https("example.com"), world.https("example.org")
    organisation(world, network={"max_allow": ["GET example.com/docs/**", "@pypi"]})
    run = Inside(world, *flags)
    assert run.get("example.com", "/docs/a").status == 200
    assert "beyond your organisation's" in world.devbox("allow", "example.org").stderr
    for host, path in ("example.com", "/admin"), ("example.org", "/"):
        reply = run.get(host, path)
        assert reply.reason == "max_allow" and "/etc/devbox/policy.json:1" in reply.text
    assert run.get("example.com", "/docs/../admin").status == 403
    run.finish()
    assert [request.path for request in within.requests] == ["/docs/a"]
    beyond.assert_untouched()


def test_a_ceiling_grants_nothing_and_an_empty_one_leaves_only_the_mirrors(world):
    mirror = world.https("mirror.corp.example", address="private")
    organisation(world, network={"max_allow": ["a.test"]})
    assert world.devbox("policy", "check", "--proxy", "a.test").returncode == 1
    organisation(world, network={"max_allow": [], "allow": ["mirror.corp.example"],
                                 "private": [mirror.address]})
    assert world.devbox("policy", "check", "--net", "a.test").returncode == 1
    assert inside(world, "curl -sf https://mirror.corp.example", check=False).returncode != 0
    mirror.assert_untouched()
    inside(world, "curl -sf https://mirror.corp.example", "--proxy")


def test_its_collector_replaces_the_users_and_gets_none_of_their_headers(world):
    theirs = world.http("otel.corp.example", lambda _: Response("{}"))
    mine = world.http("otel.example.org")
    configure(world, otlp="http://otel.example.org", otlp_headers={"X-Key": "mine"})
    organisation(world, log={"otlp": "http://otel.corp.example", "otlp_headers": {"X-Org": "1"}})
    run = Inside(world, "--proxy")
    run.get("a.test", "/a")
    wait_until(lambda: paths_in(theirs.requests) == ["/a"])
    run.finish()
    assert "x-org" in theirs.requests[0].headers and "x-key" not in theirs.requests[0].headers
    mine.assert_untouched()


def test_no_command_starts_until_a_required_collector_has_heard_of_it(world):
    def refusal():
        result = world.devbox("run", "touch", "ran")
        assert result.returncode == 125 and not (world.project / "ran").exists()
        assert "log.require_shipping" in result.stderr
        return result.stderr

    configure(world, require_shipping=False)
    organisation(world, log={"require_shipping": True, "syslog": "udp://127.0.0.1"})
    assert "no collector that confirms" in refusal()
    organisation(world, log={"require_shipping": True, "otlp": "http://otel.corp.example"})
    world.address_of("otel.corp.example")
    assert "did not reach" in refusal()
    status = [401]
    collector = world.http("otel.corp.example", lambda _: Response("{}", status[0]))
    assert "status 401" in refusal()

    status[0] = 200
    run = Inside(world, "--proxy")
    header = world.logs("--events", "--run", "last")[0]["chain"].encode()
    assert header in collector.requests[1].body
    run.get("a.test", "/a")
    wait_until(lambda: paths_in(collector.requests) == ["/a"])
    run.finish()
    assert sum(call.body.count(header) for call in collector.requests) == 1


@pytest.mark.parametrize("reveal", ["*.db", "data", "data/customers.db", "**"])
def test_no_reveal_shows_what_it_hides(world, reveal):
    world.write("data/customers.db", "their-customer-data")
    world.write(".env", "TOKEN=my-own-token-value\n")
    organisation(world, fs={"hide": ["*.db"]})
    world.policy({"fs": {"reveal": [reveal, ".env"]}})
    result = inside(world, "cat .env data/customers.db", check=False)
    assert "my-own-token-value" in result.stdout and "their-customer" not in result.stdout
    assert f"{reveal} is not revealed" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--direct"], ["--fork-project"]])
def test_no_flag_shows_what_it_hides(world, flags):
    hidden = "data/customers.db", "vault/a/list", ".env.prod"
    for name in hidden:
        world.write(name, "KEY=their-customer-data\n")
    (world.project / "link").symlink_to(hidden[0])
    organisation(world, fs={"hide": ["*.db", "vault/", ".env.prod"]})
    globs = [*hidden, "link", "vault", "customers.d?", ".env.prod:KEY", ".env*:KEY", "DATA/../data",
             world.project, world.project / hidden[0]]
    reveals = [word for glob in globs for word in ("--reveal", glob)]
    result = inside(world, "grep -R their-customer . || echo none", *flags, *reveals)
    assert result.stdout == "none\n"


@pytest.mark.parametrize("feature, flags, policy", [
    ("direct", [], {"fs": {"race_free": False}}), ("with", ["--with", "ssh-agent"], {}),
    ("with:docker", [], {"tools": {"echo": {"with": ["Docker"]}}}), ("ptrace", ["--ptrace"], {}),
    ("direct", ["--direct"], {}), ("reveal", ["--reveal", ".env"], {}),
    ("reveal", ["--reveal", ".env:KEY"], {}), ("reveal", [], {"fs": {"reveal": [".env"]}}),
    ("rw", ["--rw", "/tmp"], {}), ("learn", ["--learn"], {}),
    ("host-port", ["--host-port", "5432"], {})])
def test_a_forbidden_feature_stops_the_launch(world, feature, flags, policy):
    organisation(world, forbid=[feature])
    assert world.devbox("run", "echo", "ran", check=True).stdout == "ran\n"
    world.policy(policy)
    result = world.devbox("run", *flags, "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert f'/etc/devbox/policy.json forbids "{feature}"' in result.stderr


def test_a_mistake_in_its_file_stops_the_launch(world):
    for policy in {"forbid": ["dirct"]}, {"with": ["docker"]}, {"network": {"max_allow": ["a b"]}}:
        organisation(world, **policy)
        result = world.devbox("run", "true")
        assert result.returncode == 125 and "/etc/devbox/policy.json:1" in result.stderr


def test_a_team_has_presets_of_its_own(world):
    def preset(path, **network):
        world.write(path, json.dumps({"network": network}))

    def decision(url):
        return json.loads(world.devbox("policy", "check", "--json", url).stdout)

    mine = world.home / ".config/devbox/presets"
    preset("/etc/devbox/presets/acme.json", allow=["GET api.acme.test", "@pypi"],
           telemetry=["stats.acme.test"])
    preset(mine / "acme.json", allow=["other.test"])
    preset(mine / "web.json", allow=["@acme", "cdn.test"])
    world.https("cdn.test")
    inside(world, "curl -sf https://cdn.test", "--learn")
    assert world.devbox("policy", "suggest", "--write", check=True).stdout.startswith("@web ")
    assert [decision(url)["rule"] for url in ("api.acme.test", "pypi.org/simple/a", "other.test")
            ] == ["@web", "@web", None]
    assert decision("stats.acme.test")["reason"] == "telemetry"
    assert 'did you mean "@acme"' in world.devbox("allow", "@acm").stderr

    preset(mine / "web.json", allow=["@web"])
    assert "includes itself" in world.devbox("run", "true").stderr
    world.write(mine / "web.json", '{"fs": {"write": ["~"]}}')
    assert "web.json:1:2" in world.devbox("run", "true").stderr


def test_a_rule_is_taken_back_from_the_file_and_from_live_runs(world):
    world.https("*.example.com")
    world.tcp("db.example.org", 5432, lambda client: (client.sendall(b"hi"), read_rest(client)))
    world.write(".devbox.json", """{"network": {
  "allow": [
    "a.example.com",  // the API
    "b.example.com",
    "tcp://db.example.org:5432"
  ],
  "deny": ["c.example.com", "B.example.com"]
}}
""")
    world.devbox("trust", "--yes", check=True)
    run = Inside(world, "--deny", "flag.example.com")
    tunnel = run.tcp("db.example.org", 5432)
    assert tunnel.recv(2) == b"hi" and run.get("b.example.com").status == 403
    said = world.devbox("deny", "--remove", "b.example.com", check=True).stderr
    assert "removed from ~/project/.devbox.json and 1 live run" in said
    world.devbox("allow", "--remove", "a.example.com", "tcp://db.example.org:5432", check=True)
    assert [run.get(f"{name}.example.com").status for name in "ab"] == [403, 200]
    with pytest.raises(ConnectionError):
        tunnel.recv(1)

    world.devbox("deny", "--once", "b.example.com", check=True)
    said = world.devbox("deny", "--once", "--remove", "b.example.com", "flag.example.com").stderr
    assert run.get("b.example.com").status == 200
    assert "still has flag.example.com from --deny" in said
    run.finish()
    assert (world.project / ".devbox.json").read_text() == """{"network": {
  "allow": [
    // the API
    "b.example.com"
  ],
  "deny": ["c.example.com"]
}}
"""
    assert "devbox trust" not in inside(world, "curl -sf https://b.example.com").stderr


def test_a_removal_needs_the_rule_and_trusts_nothing_else(world):
    world.devbox("allow", "--user", "@npm", "a.test", check=True)
    missing = world.devbox("allow", "--remove", "a.test")
    assert missing.returncode == 2 and "--user" in missing.stderr
    assert world.devbox("allow", "--user", "--remove", "@npm", "b.test").returncode == 2
    world.devbox("allow", "--user", "--remove", "@npm", check=True)
    config = json.loads((world.home / ".config/devbox/config.json").read_text())
    assert config == {"network": {"allow": ["a.test"]}}
    world.policy({"network": {"allow": ["b.test", "c.test"]}}, trust=False)
    assert "nothing was removed" in world.devbox("allow", "--remove", "b.test").stderr
    assert world.devbox("run", "true").returncode == 125
