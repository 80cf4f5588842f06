"""`devbox ps` lists live runs, and `devbox exec` joins one under the same confinement."""

import json
import signal

import pytest

from harness import wait_until

CONFINEMENT = ("grep -E '^(Cap|Seccomp|NoNewPrivs|Uid)' /proc/self/status;"
               "readlink /proc/self/ns/*; ls /proc/$$/fd; env | sort")


def hold(world, *flags, script="true"):
    run = world.start("devbox", "run", *flags, "sh", "-c", f"{script}; echo ready; read x; true")
    run.wait_for("ready")
    return run


def runs(world):
    return [json.loads(line) for line in
            world.devbox("ps", "--json", check=True).stdout.splitlines()]


def test_exec_has_the_runs_confinement_and_rules(world):
    world.https("example.com")
    run = hold(world, "--allow", "example.com", script=CONFINEMENT)
    joined = world.devbox("exec", "sh", "-c", f"{CONFINEMENT}; echo ready", env={"MINE": "1"})
    assert joined.stdout == run.stdout
    world.devbox("exec", "curl", "-sf", "https://example.com", check=True)
    assert world.devbox("exec", "curl", "-sf", "https://example.org").returncode == 22
    # A denial's record follows its reply.
    assert run.wait() == 0
    assert [record["process"]["command"] for record in world.logs()] == ["curl", "curl"]


def test_exec_finds_a_run_whose_paths_are_too_long_for_a_socket(world):
    far = world.write(world.home / ("long-name" * 15) / "app/file", "").parent
    world.env |= {"XDG_STATE_HOME": f"{far.parent}/state", "XDG_RUNTIME_DIR": str(far.parent)}
    world.start("devbox", "run", "sh", "-c", "echo ready | tee /tmp/x; read x", cwd=far).wait_for(
        "ready")
    assert world.devbox("exec", "cat", "/tmp/x", cwd=far, check=True).stdout == "ready\n"


@pytest.mark.both_backends
def test_exec_keeps_streams_directory_and_status(world):
    assert world.devbox("exec", "true").returncode == 125
    world.sh("git init -q; mkdir sub")
    run = hold(world)
    result = world.devbox("exec", "sh", "-c", "cat; pwd >&2; exit 3", input="in",
                          cwd=world.project / "sub")
    assert (result.returncode, result.stdout, result.stderr) == (3, "in", f"{world.project}/sub\n")
    assert world.devbox("exec", "no-such-tool").returncode == 127
    terminal = world.terminal("devbox", "exec", "sh", "-c", "tty; exec sleep 1000")
    terminal.expect("/dev/pts/0")
    terminal.sendintr()
    assert terminal.wait() == 130
    assert run.wait() == 0


def test_a_joined_command_ends_with_its_devbox_and_with_the_run(world):
    run = hold(world)
    first, second = (world.start("devbox", "exec", "sh", "-c", f"exec sleep {seconds}")
                     for seconds in (1001, 1002))
    for seconds in "1001", "1002":
        wait_until(lambda: ["sleep", seconds] in world.processes().values())
    first.signal(signal.SIGKILL)
    wait_until(lambda: ["sleep", "1001"] not in world.processes().values())
    assert (run.wait(), second.wait()) == (0, 137)


@pytest.mark.parametrize("script", ["sleep 1003 | sleep 1004",
                                    "trap 'exit 1' TERM; sleep 1003 | sleep 1004 & wait"])
def test_terminating_a_joined_command_ends_its_job_and_nothing_else(world, script):
    run = hold(world, script="sleep 1005 & true")
    world.sh("devbox exec sh -c 'sleep 1006 &' >/dev/null 2>&1")
    joined = world.start("devbox", "exec", "sh", "-c", script)

    def sleepers():
        return {words[1] for words in world.processes().values() if words[0] == "sleep"}

    wait_until(lambda: sleepers() == {"1003", "1004", "1005", "1006"})
    joined.signal(signal.SIGTERM)
    assert joined.wait() in (1, 143)
    wait_until(lambda: sleepers() == {"1005", "1006"})
    assert run.wait() == 0


def test_several_runs_are_listed_and_told_apart(world):
    assert runs(world) == []
    started = {run.pid: run for run in (hold(world), hold(world, "--proxy"))}
    listed = {run["mode"]: run for run in runs(world)}
    assert {run["pid"] for run in listed.values()} == set(started)
    assert listed["deny"]["run"] in world.devbox("ps").stdout
    assert "--run" in world.devbox("exec", "true").stderr
    world.devbox("exec", "--run", listed["allow"]["run"][-6:], "printenv", "HTTPS_PROXY",
                 check=True)
    for run in started.values():
        run.signal(signal.SIGKILL)
        run.wait()
    wait_until(lambda: runs(world) == [])


def test_exec_finds_the_run_from_below_a_project_that_is_no_repository(world):
    below = world.write("below/file", "").parent
    run = hold(world)
    assert world.devbox("exec", "pwd", cwd=below, check=True).stdout == f"{below}\n"
    assert run.wait() == 0
