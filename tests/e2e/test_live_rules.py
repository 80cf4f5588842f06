"""Saving rules while a sandbox, which can write its own `.devbox.json`, is live."""

import json
import threading

import pytest
from harness import Response
from harness.process import TIMEOUT

from projects import Live, make_repository

FILE = ".devbox.json"


def saved(world):
    return json.loads((world.project / FILE).read_text())["network"]


def reason(live, host):
    return live.run(f"curl -so /dev/null -w '%header{{x-devbox-reason}}' https://{host}")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("start", ["absent", "trusted", "tracked", "untrusted"])
def test_saved_rules_stay_and_the_sandbox_cannot_undo_them(world, start, nested):
    world.https("*.example.com")
    if start in ("trusted", "tracked"):
        world.policy({"network": {"allow": ["old.example"]}})
    if start == "untrusted":
        world.policy({"fs": {"hide": ["*.sql"]}}, trust=False)
    if start == "tracked":
        make_repository(world)
    live = Live(world, "--learn")
    live.run("curl -s https://learned.example.com/a" + "; unshare -U true" * nested)
    world.sh("for n in 1 2 3 4; do devbox deny $n.example.com & done; wait")
    world.devbox("allow", "a.example.com", check=True)
    world.devbox("policy", "suggest", "--write", check=True)
    live.settle()
    live.run(f"echo '{{  }}' >{FILE}; rm -f {FILE}")
    assert reason(live, "1.example.com") == "deny_rule"
    assert f"held in the sandbox: {FILE};" in live.end()
    assert sorted(saved(world)["deny"]) == [f"{n}.example.com" for n in range(1, 5)]
    assert saved(world)["allow"][-2:] == ["a.example.com",
                                          "GET,HEAD https://learned.example.com/a"]
    world.devbox("run", "true", check=True)


def test_a_deny_stays_beside_the_users_untrusted_edit(world):
    world.policy({"network": {"allow": ["*.example.com"]}})
    live = Live(world)
    live.run("unshare -U true")
    world.policy({"network": {"allow": ["*.example.com", "new.example"]}}, trust=False)
    world.devbox("deny", "b.example.com", check=True)
    assert [reason(live, "b.example.com"), reason(live, "new.example")] == ["deny_rule", "no_rule"]
    assert FILE not in live.end()
    assert saved(world)["deny"] == ["b.example.com"]
    assert world.devbox("run", "true").returncode == 125


def test_the_user_can_edit_the_file_that_a_deny_created(world):
    world.https("*.example.com")
    live = Live(world, "--allow", "*.example.com")
    world.devbox("deny", "a.example.com", check=True)
    live.settle()
    world.sh(f"sed -i s/a.example/b.example/ {FILE}; devbox trust")
    assert [reason(live, f"{name}.example.com") for name in "ab"] == ["", "deny_rule"]
    world.devbox("allow", "example.org", check=True)
    assert "held" not in live.end()
    assert saved(world) == {"deny": ["b.example.com"], "allow": ["example.org"]}


@pytest.mark.parametrize("change", ["git checkout -q HEAD~", f"git rm -q {FILE}"])
def test_a_deny_that_the_sandbox_takes_out_is_neither_lifted_nor_blessed(world, change):
    world.https("*.example.com")
    make_repository(world, f"echo {{}} >{FILE}")
    world.sh("devbox deny a.example.com; git commit -qam deny")
    live = Live(world, "--allow", "*.example.com")
    assert live.run(f"{change}; grep -s deny {FILE}") == ""
    world.devbox("allow", "example.org", check=True)
    assert saved(world) == {"deny": ["a.example.com"], "allow": ["example.org"]}
    assert reason(live, "a.example.com") == "deny_rule"
    assert FILE in live.end()


def test_a_deny_that_names_an_override_cuts_its_request(world):
    def events():
        yield b"begun\n"
        over.wait(TIMEOUT)
    over = threading.Event()
    world.at_close(over.set)
    world.https("a.example.com", lambda _: Response(events()))
    client = world.start("devbox", "run", "--allow", "a.example.com", "curl", "-sNd", "x", "-H",
                         "X-HTTP-Method-Override: DELETE", "https://a.example.com/item")
    client.wait_for("begun\n")
    world.devbox("deny", "DELETE a.example.com", check=True)
    assert client.wait() != 0
    assert [record["reason"] for record in world.logs()] == ["deny_rule"]
