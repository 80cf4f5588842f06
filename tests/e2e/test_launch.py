"""A launch runs the command as a shell would, or does not run it at all."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import machine, wait_until

MODES = ["deny", "allow"]


def replace_program(world, name, script):
    machine.bind(world.write(f"/tmp/{name}", f"#!/bin/sh\n{script}\n", 0o755),
                 Path("/usr/bin", name).resolve())


def limit_namespaces(kind):
    """A prefix under which a command may make no namespace of one kind."""
    return ["unshare", "-Ur", "sh", "-c",
            f'echo 0 > /proc/sys/user/max_{kind}_namespaces && exec "$@"', "sh"]


def doctor(world, *prefix):
    result = world.run(*prefix, "devbox", "doctor", "--json")
    report = json.loads(result.stdout)
    assert report["ok"] == (result.returncode == 0)
    return {check["name"]: check for check in report["checks"]}


@pytest.mark.parametrize("mode", MODES)
def test_streams_and_status_pass_through(world, mode):
    result = world.devbox("run", "--network", mode, "sh", "-c", "cat; echo err >&2; exit 7",
                          input="in")
    assert (result.returncode, result.stdout, result.stderr) == (7, "in", "err\n")


def test_statuses_are_a_shells(world):
    world.write("data", "")
    world.write("bare", "exit 9\n", 0o755)
    world.write("orphan", "#!/no/such/interpreter\n", 0o755)
    assert world.devbox("run", "sh", "-c", "kill -TERM $$").returncode == 143
    assert world.devbox("run", "./bare").returncode == 9
    assert world.devbox("run", "false").returncode == 1
    for command, status in ("no-such-tool", 127), ("./orphan", 127), ("./data", 126):
        result = world.devbox("run", command)
        assert result.returncode == status
        assert command.lstrip("./") in result.stderr
    assert world.devbox("run").returncode == 125
    assert world.devbox("run", "--no-such-flag", "true").returncode == 125


def test_flags_end_at_the_command(world):
    result = world.devbox("run", "printf", "[%s]", "--net", "--", "", "a b", "--help", check=True)
    assert result.stdout == "[--net][--][][a b][--help]"


@pytest.mark.both_backends
def test_the_command_is_the_user_without_capabilities(world):
    status = world.devbox("run", "cat", "/proc/self/status", check=True).stdout
    fields = {name: value.split() for name, _, value in
              (line.partition(":") for line in status.splitlines())}
    assert fields["Uid"] == [str(world.uid)] * 4
    assert {int(fields[name][0], 16) for name in ("CapPrm", "CapEff", "CapBnd", "SigBlk")} == {0}
    assert (fields["NoNewPrivs"], fields["Seccomp"]) == (["1"], ["2"])


def test_no_descriptor_limit_or_variable_leaks_in(world):
    script = "ls /proc/$$/fd; ulimit -n; cat /proc/1/environ; ls /proc/1/fd; true"
    result = world.sh(f"ulimit -Sn 777; exec 9< ~ 200< ~; devbox run --proxy sh -c '{script}'")
    assert result.stdout.split() == ["0", "1", "2", "777"]
    assert result.stderr.count("Permission denied") == 2, result.stderr


def test_a_directory_cannot_be_a_standard_stream(world):
    result = world.sh("devbox run touch ran < ~", check=False)
    assert result.returncode == 125
    assert not (world.project / "ran").exists()


def test_closed_streams_stay_harmless(world):
    assert world.sh("devbox run readlink /proc/self/fd/0 <&-").stdout == "/dev/null\n"


@pytest.mark.both_backends
def test_a_closed_pipe_ends_the_writer(world):
    result = world.sh("devbox run yes | head -1; echo ${PIPESTATUS[0]}")
    assert result.stdout == "y\n141\n"


def test_a_summary_that_nobody_reads_keeps_the_status(world):
    script = "curl -s https://example.com >/dev/null; yes; exit 4"
    line = f"devbox run --proxy sh -c '{script}' 2>&1 | head -1"
    result = world.sh(line + "; echo ${PIPESTATUS[0]}")
    assert result.stdout == "y\n4\n"


def test_variables_stay_off_command_lines(world):
    run = world.start("devbox", "run", "--proxy", "--env", "WORD", "sh", "-c",
                      "echo $WORD; read x", env={"WORD": "xyzzy"})
    run.wait_for("xyzzy")
    assert "xyzzy" not in str(world.processes())


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "QUIT", "USR1"])
@pytest.mark.both_backends
def test_signals_reach_the_command(world, name):
    run = world.start("devbox", "run", "python3", "-uc", f"""
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIG{name}])
print('ready')
signal.sigwait([signal.SIG{name}])
sys.exit(42)""")
    run.wait_for("ready")
    run.signal(getattr(signal, f"SIG{name}"))
    assert run.wait() == 42


def test_ignored_signals_stay_ignored(world):
    script = "trap '' HUP PIPE; devbox run --proxy sh -c 'kill -HUP $$; kill -PIPE $$; echo alive'"
    assert world.sh(script).stdout == "alive\n"


def test_it_starts_with_sigchld_ignored(world):
    assert world.sh("trap '' CHLD; exec devbox run --proxy sh -c 'exit 3'", False).returncode == 3


def test_the_kernels_settings_are_read_only_for_root_too(world):
    """It runs as the tests' own user, which in CI is root."""
    script = "find /proc/sys/kernel /proc/sys/vm /proc/sys/fs -type f -writable; echo end"
    project = world.write("/tmp/project/file", "").parent
    result = subprocess.run(["devbox", "run", "sh", "-c", script], cwd=project, input="",
                            env={**world.env, "HOME": "/tmp/root"}, capture_output=True, text=True)
    assert result.stdout.endswith("end\n") and "core_pattern" not in result.stdout


def test_kill_zero_stays_inside(world):
    result = world.sh("devbox run sh -c 'kill -9 -1; kill 0' || echo $?; echo survived")
    assert result.stdout == "143\nsurvived\n"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.both_backends
def test_nothing_outlives_devbox(world, mode, killed):
    run = world.start("devbox", "run", "--network", mode, "sh", "-c",
                      "setsid sleep 1000 & echo ready; read x")
    run.wait_for("ready")
    assert any(words[0] == "pasta" for words in world.processes().values()) == (mode == "allow")
    if killed:
        run.signal(signal.SIGKILL)
    run.wait()
    wait_until(lambda: not world.processes(), "every process to end")


def test_devbox_cannot_be_read_by_its_users_other_processes(world):
    run = world.start("devbox", "run", "sh", "-c", "echo ready; read x")
    run.wait_for("ready")
    assert "Permission denied" in world.run("cat", f"/proc/{run.pid}/environ").stderr
    assert "devbox" in world.run("cat", f"/proc/{run.pid}/cmdline").stdout


def test_it_starts_on_an_offline_host(world):
    assert os.system("ip link delete eth0") == 0
    world.devbox("run", "--proxy", "true", check=True)


def test_two_runs_leave_each_other_alone(world):
    world.https("example.com")
    script = "echo ready; read x; curl -sf https://example.com"
    runs = [world.start("devbox", "run", "--allow", "example.com", "sh", "-c", script)
            for _ in range(2)]
    for run in runs:
        run.wait_for("ready")
    assert [run.wait() for run in runs] == [0, 0]


def test_an_empty_allow_list_allows_nothing(world):
    origin = world.https("example.com")
    assert world.devbox("run", "--proxy", "curl", "-sf", "https://example.com").returncode == 22
    origin.assert_untouched()


def test_a_policy_needs_no_flag(world):
    world.https("example.com")
    world.policy({"network": {"allow": ["example.com"]}})
    world.devbox("run", "curl", "-sf", "https://example.com", check=True)


BREAKAGES = {
    "pasta fails": ("pasta", lambda world: replace_program(world, "pasta", "echo no >&2; exit 1")),
    "pasta only pretends": ("pasta", lambda world: replace_program(world, "pasta", "exit 0")),
    "bwrap fails": ("bwrap", lambda world: replace_program(world, "bwrap", "echo no >&2; exit 1")),
    "bwrap only pretends": ("bwrap", lambda world: replace_program(world, "bwrap", "exit 0")),
    "tun is closed": ("tun", lambda world: machine.bind(world.write("/tmp/tun", "", 0),
                                                        Path("/dev/net/tun"))),
    "no user namespaces": ("user namespaces", lambda world: limit_namespaces("user")),
    "no network namespaces": ("user namespaces", lambda world: limit_namespaces("net")),
    # A seccomp filter answers for NETLINK_NETFILTER as a kernel without it would.
    "no firewall": ("proxy: firewall", lambda world: ["python3", "-c", """
import ctypes, os, sys
class Condition(ctypes.Structure):
    _fields_ = [('arg', ctypes.c_uint), ('op', ctypes.c_int), ('values', ctypes.c_uint64 * 2)]
seccomp = ctypes.CDLL('libseccomp.so.2')
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
seccomp.seccomp_rule_add_array(rules, 0x5005d, seccomp.seccomp_syscall_resolve_name(b'socket'), 1,
                               ctypes.byref(Condition(2, 4, (12, 0))))
seccomp.seccomp_load(rules)
os.execvp(sys.argv[1], sys.argv[1:])"""]),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_failed_step_stops_the_launch_and_the_doctor_names_it(world, breakage):
    row, apply = BREAKAGES[breakage]
    prefix = apply(world) or []
    result = world.run(*prefix, "devbox", "run", "--proxy", "touch", "ran")
    assert result.returncode == 125
    assert not (world.project / "ran").exists()
    checks = doctor(world, *prefix)
    assert [name for name in checks if checks[name]["status"] == "failed"] == [row]
    assert checks[row]["remedy"] and checks[row]["remedy"] in result.stderr
    wait_until(lambda: not world.processes(), "every process to end")


def test_the_doctor_tells_whether_sandboxes_nest(world):
    assert doctor(world)["nested sandbox"]["status"] == "ok"
    real = world.write("/usr/local/lib/bwrap", Path("/usr/bin/bwrap").read_bytes(), 0o755)
    replace_program(world, "bwrap", f'[ -e /run/devbox/init ] || exec {real} "$@"; exit 1')
    checks = doctor(world)
    assert (checks["nested sandbox"]["status"], checks["seccomp"]["status"]) == ("warning", "ok")


def test_apparmors_refusal_of_user_namespaces_is_named_with_its_remedy(world):
    limit_namespaces("user")
    setting = world.write("/tmp/kernel/apparmor_restrict_unprivileged_userns", "1\n")
    machine.bind(setting.parent, Path("/proc/sys/kernel"))
    result = world.devbox("run", "true")
    assert result.returncode == 125 and "AppArmor restricts" in result.stderr
    assert doctor(world)["AppArmor"]["status"] == "failed"


def test_without_its_matcher_the_leak_guard_lets_nothing_out_and_the_doctor_says_so(world):
    origin = world.https("example.com")
    world.write(".env", "API_TOKEN=q8Zr41XkVw72LmTp95Bd\n")
    matcher = next(Path("/usr/lib").glob("*/libhs.so.5")).resolve()
    machine.bind(world.write("/tmp/empty", ""), matcher)
    assert doctor(world)["leak guard"]["status"] == "warning"
    result = world.devbox("run", "--allow", "example.com", "curl", "-s", "-o/dev/null",
                          "-w%{http_code}", "https://example.com/some/long/path")
    assert result.stdout == "503"
    origin.assert_untouched()


def test_mode_deny_needs_no_pasta(world):
    replace_program(world, "pasta", "exit 1")
    world.devbox("run", "true", check=True)


def test_host_programs_never_come_from_the_project(world):
    for name in "bwrap", "pasta":
        world.write(f"bin/{name}", f"#!/bin/sh\ntouch {world.project}/ran\n", 0o755)
    world.devbox("run", "--proxy", "true", env={"PATH": f"{world.project}/bin:{world.env['PATH']}"},
                 check=True)
    assert not (world.project / "ran").exists()


def test_the_doctor_passes_a_sound_host_and_fails_a_broken_config(world):
    checks = doctor(world)
    assert checks.pop("containers")["status"] == "warning"
    assert {check["status"] for check in checks.values()} == {"ok"}
    assert "proxy: firewall" in world.devbox("doctor", cwd=world.home, check=True).stdout
    world.write(".devbox.json", '{"network": {"alow": []}}')
    assert doctor(world)["config"]["status"] == "failed"
    assert world.devbox("run", "true").returncode == 125


@pytest.mark.parametrize("policy, env", [
    ({"limits": {"processes": 100}}, {}),
    ({"with": ["ssh-agent"]}, {}),
    ({"secrets": {"ABSENT": {"hosts": ["example.com"]}}}, {}),
    (None, {"HOME": "/nonexistent"})])
def test_the_doctor_fails_settings_that_a_launch_would_fail(world, policy, env):
    if policy:
        world.policy(policy)
    world.env.update(env)
    row = doctor(world)["config"]
    launch = world.devbox("run", "true")
    assert (row["status"] == "failed") == (launch.returncode == 125)
    assert row["status"] == "ok" or row["remedy"] and row["remedy"] in launch.stderr


def test_a_dry_run_shows_the_plan_and_changes_nothing(world):
    before = sorted(world.home.rglob("*"))
    plan = world.devbox("run", "--dry-run", "--allow", "example.com", "--env", "WORD=xyzzy",
                        "touch", "ran", check=True).stdout
    for part in "example.com", "table inet devbox", "pasta ", f"--bind {world.project}", "WORD":
        assert part in plan
    assert "xyzzy" not in plan
    assert sorted(world.home.rglob("*")) == before


def test_the_hosts_abstract_sockets_are_out_of_reach(world):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("\0devbox-test")
        server.listen()
        client = "python3", "-c", "import socket; socket.socket(1).connect('\\0devbox-test')"
        world.run(*client, check=True)
        assert "ConnectionRefused" in world.devbox("run", "--net", *client).stderr
