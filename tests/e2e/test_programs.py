"""The flags for CI jobs and other programs that start devbox."""

import json

import pytest

from harness import wait_until
from projects import inside


def result_of(world):
    return json.loads((world.project / "result.json").read_text())


@pytest.mark.parametrize("script, output", [
    ("trap 'echo tidied; exit 0' TERM; echo ready; sleep 999 & wait", "ready\ntidied\n"),
    ("trap '' TERM; sleep 999 | cat", "")])
def test_a_timeout_asks_the_command_to_end_and_then_kills_it(world, script, output):
    result = inside(world, script, "--timeout", "3", "--result", "result.json", check=False)
    assert (result.returncode, result_of(world)["exit"], result.stdout) == (124, 124, output)
    assert "--timeout" in world.logs("--events")[-1]["detail"]
    wait_until(lambda: not world.processes())


def test_a_timeout_leaves_a_quick_command_alone_and_refuses_nonsense(world):
    assert inside(world, "exit 3", "--timeout", "1h30m", check=False).returncode == 3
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
    assert world.devbox("run", "--result", "result.json", "--allow", "a b", "true").returncode == 125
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
