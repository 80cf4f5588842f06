"""Hints, suggestions and help: narrow, free of secrets, and where a user looks for them."""

import json

from projects import inside, make_repository

HOOK = "https://hooks.example.com/services/T024BE7LD/B01ABCDEF23/x9FqLmZ2aT7bW0cYv4KdRn8s"


def is_allowed(world, *request):
    return json.loads(world.devbox("policy", "check", "--json", *request).stdout)[
        "decision"] == "allow"


def test_suggestions_are_no_wider_than_what_was_seen_and_hold_no_secret(world):
    world.https("*.example.com")
    api = "https://api.example.com/v1"
    script = (f"curl -sf -dx {api}/orders/101/refund; curl -sf -XDELETE {api}/carts/7;"
              f"curl -sf -dx {HOOK}")
    inside(world, script, "--learn")
    world.devbox("policy", "suggest", "--write", check=True)
    assert json.loads((world.project / ".devbox.json").read_text())["network"]["allow"] == [
        f"DELETE {api}/carts/*", f"POST {api}/orders/*/refund",
        "POST https://hooks.example.com/services/*/*/*"]
    inside(world, script.replace("101", "102"))
    assert not is_allowed(world, "DELETE", f"{api}/orders/101/refund")
    assert not is_allowed(world, "POST", f"{api}/orders/101")
    assert not is_allowed(world, "DELETE", "http://api.example.com/v1/carts/7")


def test_a_hint_holds_no_secret(world):
    result = inside(world, f"curl -s -dx {HOOK}", "--allow", "GET hooks.example.com")
    for said in result.stdout, result.stderr:
        assert "devbox allow 'POST hooks.example.com/services/*/*/*'" in said
        assert HOOK[-10:] not in said


def test_a_denied_registry_is_answered_with_its_preset(world):
    world.https("registry.npmjs.org")
    world.write("Makefile", "all:\n\tcurl -s https://registry.npmjs.org/left-pad\n")
    result = world.devbox("run", "--proxy", "make", check=True)
    assert "devbox allow @npm\n" in result.stdout and "devbox allow @npm\n" in result.stderr
    world.devbox("allow", "@npm", check=True)
    world.devbox("run", "--fail-on-deny", "make", check=True)


def test_a_denied_push_is_answered_with_its_repository(world):
    make_repository(world)
    for url, hint in [("https://github.com/acme/shop.git", "@github-push:acme/shop"),
                      ("https://git.test/a/b.git", "'GET,POST https://git.test/a/b.git/**'")]:
        said = world.devbox("run", "--proxy", "git", "push", url, "main").stderr.splitlines()
        assert said[-1].endswith(f"devbox allow {hint}")
        assert any(line.startswith("remote: ") and hint in line for line in said)
        world.sh(f"devbox allow {hint}")
        assert is_allowed(world, "POST", f"{url}/git-receive-pack")
        assert not is_allowed(world, "POST", url.replace(".git", "2.git/git-receive-pack"))


def test_allow_says_what_a_url_with_a_query_covers(world):
    said = world.devbox("allow", "https://h.test/?Action=X", "https://h.test/a?b",
                        check=True).stderr
    assert "covers every path and query of h.test\n" in said
    assert "covers every query of h.test/a\n" in said and "Action" not in said


def test_help_is_where_users_look_for_it(world):
    usage = world.devbox("run", "--help", check=True).stdout
    assert world.devbox("help", "run", check=True).stdout == usage
    assert "--fork[=NAME]" in usage and "{" not in usage
    assert "--json" in world.devbox("help", "policy", "check", check=True).stdout
    assert world.devbox("help", check=True).stdout == world.devbox("--help").stdout
    assert world.devbox("help", "nonsense").returncode == 2
    manual = world.devbox("manual", check=True).stdout
    assert "log.keep_days\\fR\n\\&Remove a run" in manual and "network.allow" in manual
