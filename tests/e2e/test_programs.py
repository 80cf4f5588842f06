"""The flags for CI jobs and other programs that start devbox."""

import json
import re

import pytest

from harness import Response, wait_until
from harness.machine import REPOSITORY
from projects import inside
from wire import Inside


def result_of(world):
    return json.loads((world.project / "result.json").read_text())


@pytest.mark.parametrize("script, output", [
    ("trap 'echo tidied; exit 0' TERM; echo ready; sleep 999 & wait", "ready\ntidied\n"),
    ("trap '' TERM; sleep 999 | cat", "")])
@pytest.mark.both_backends
def test_a_timeout_asks_the_command_to_end_and_then_kills_it(world, script, output):
    result = inside(world, script, "--timeout", "3", "--result", "result.json", check=False)
    assert (result.returncode, result_of(world)["exit"], result.stdout) == (124, 124, output)
    assert "--timeout" in world.logs("--events")[-1]["detail"]
    wait_until(lambda: not world.processes())


def test_a_timeout_leaves_a_quick_command_alone_and_refuses_nonsense(world):
    for time in ("1h30m", "20000w"):
        assert inside(world, "exit 3", "--timeout", time, check=False).returncode == 3
    result = inside(world, "echo ran", "--timeout", "soon", check=False)
    assert (result.returncode, result.stdout) == (125, "") and "write 90s" in result.stderr


@pytest.mark.parametrize("script, status, denied", [
    ("curl -s https://a.test", 123, 1), ("curl -s https://a.test; exit 5", 5, 1),
    ("curl -s https://http-intake.logs.datadoghq.com", 0, 0), ("true", 0, 0)])
def test_fail_on_deny_spares_telemetry_and_other_statuses(world, script, status, denied):
    result = inside(world, script, "-q", "--fail-on-deny", "--allow", "@anthropic",
                    "--result", "result.json", check=False)
    assert result.returncode == result_of(world)["exit"] == status
    assert result_of(world)["denied"] == denied


def test_a_result_agrees_with_the_log(world):
    world.https("example.com")
    inside(world, "curl -s -dabc https://example.com https://example.org", "--allow", "example.com",
           "--result", "result.json")
    result, (sent, _) = result_of(world), world.logs()
    assert list(result) == ["run", "exit", "requests", "denied", "bytes_sent", "changes",
                            "log_head"]
    assert list(result.values())[:5] == [sent["run"], 0, 2, 1, sent["head_bytes_up"] + 3]
    assert result["log_head"] == world.logs("--events")[-1]["chain"]
    assert world.devbox("run", "--result=result.json", "--allow", "a b", "true").returncode == 125
    assert (result_of(world)["run"], result_of(world)["exit"]) == (None, 125)
    assert world.devbox("run", "--result", "result.json", "no-such-tool").returncode == 127
    assert result_of(world)["exit"] == 127


def test_a_sandbox_cannot_redirect_the_result(world):
    victim = world.write(world.home / "notes/result.json", "mine")
    inside(world, f"ln -sf {victim} result.json", "--result", "result.json")
    assert result_of(world)["exit"] == 0
    world.write("out/keep", "")
    for _ in range(2):
        result = inside(world, f"rm -r out; ln -s {victim.parent} out", "--result",
                        "out/result.json", check=False)
        assert result.returncode == 125
    assert victim.read_text() == "mine"


def test_exec_takes_variables(world):
    run = world.start("devbox", "run", "sh", "-c", "echo ready; cat")
    run.wait_for("ready")
    result = world.devbox("exec", "--env", "A=1=2", "--env", "B", "sh", "-c", "echo $A,$B,$C",
                          env={"B": "host", "C": "hidden"}, check=True)
    assert result.stdout == "1=2,host,\n" and run.wait() == 0


def test_policy_check_answers_in_json(world):
    allowed = world.devbox("policy", "check", "--json", "--allow", "a.test", "a.test", check=True)
    assert json.loads(allowed.stdout).items() >= {
        "decision": "allow", "rule": "a.test", "source": "--allow", "remedy": None}.items()
    denied = world.devbox("policy", "check", "--json", "--proxy", "b.test")
    assert denied.returncode == 1 and json.loads(denied.stdout)["reason"] == "no_rule"


def test_a_policy_file_stands_in_for_the_projects_and_live_rules_still_apply(world):
    world.https("*.example.com")
    world.policy({"network": {"allow": ["b.example.com"]}}, trust=False)
    world.write(world.home / "ci.json", '{"network": {"allow": ["a.example.com"]}}')
    run = Inside(world, "--policy", "~/ci.json")
    assert [run.get(f"{name}.example.com").status for name in "ab"] == [200, 403]
    world.devbox("deny", "a.example.com", check=True)
    assert run.get("a.example.com").status == 403
    run.finish()
    assert "does not exist" in world.devbox("run", "--policy", "none.json", "true").stderr


@pytest.mark.parametrize("place", ["in the project", "behind a link", "granted", "by itself"])
def test_a_policy_file_that_a_sandbox_can_write_needs_trust(world, place):
    grants = {"fs": {"write": ["~/ci"]}} if place == "by itself" else {"ptrace": True}
    file = world.write("ci.json" if place == "in the project" else world.home / "ci/ci.json",
                       json.dumps(grants))
    name = "link.json" if place == "behind a link" else file
    world.sh(f"ln -s {file} link.json")
    run = "run", "--policy", name, *(["--rw", "~/ci"] if place == "granted" else []), "true"
    refused = world.devbox(*run)
    assert refused.returncode == 125 and "devbox trust --policy" in refused.stderr
    world.devbox("trust", "--yes", "--policy", name, check=True)
    world.devbox(*run, check=True)
    file.write_text('{"network": {"mode": "all"}}')
    assert "has changed since it was trusted" in world.devbox(*run).stderr


@pytest.mark.parametrize("test, status", [("true", 0), ("curl -s https://example.org", 123)])
def test_the_recipe_for_ci_works_as_printed(world, test, status):
    [recipe] = re.findall(r"(?ms)^```sh\n(.*?)^```", (REPOSITORY / "docs/policy.md").read_text())
    world.https("registry.npmjs.org", lambda _: Response("{}"))
    world.write("package.json", json.dumps({"scripts": {
        "test": f"curl -sf https://registry.npmjs.org/left-pad && {test}"}}))
    artifacts = world.write(world.home / "artifacts/keep", "").parent
    result = world.sh(f"export TMPDIR={artifacts}\n{recipe}", check=False)
    assert result.returncode == status and " intact " in result.stdout
    [outcome] = artifacts.glob("*/result.json")
    assert json.loads(outcome.read_text())["exit"] == status
    assert "/left-pad" in outcome.with_name("report.html").read_text()


@pytest.mark.parametrize("flag", ["--policy", "--timeout", "--result", "--deny"])
def test_an_unset_variable_does_not_pass_for_a_flag_left_out(world, flag):
    result = world.devbox("run", flag, "", "touch", "ran")
    assert result.returncode == 125 and f"{flag}: the value is empty" in result.stderr
    assert not (world.project / "ran").exists()


def test_a_denial_under_a_policy_file_says_where_the_rule_goes(world):
    file = world.write(world.home / "ci.json", '{"network": {"allow": ["a.test"]}}')
    said = world.devbox("run", "--policy", file, "curl", "-s", "http://b.test/").stderr
    assert said.endswith(f"add those rules to {file}\n")
    assert world.devbox("run", "--policy", file, "true").stderr == ""
