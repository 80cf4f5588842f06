"""System calls, nested sandboxes, socket files, limits, and the self-test of them all."""

import json
import platform
import socket

import pytest

CALL = """
import ctypes, errno, sys
libc, seccomp = ctypes.CDLL(None, use_errno=True), ctypes.CDLL('libseccomp.so.2')
for name, *arguments in (word.split(',') for word in sys.argv[1:]):
    numbers = [ctypes.c_ulong(int(argument, 0)) for argument in arguments + ['0'] * 4]
    failed = libc.syscall(seccomp.seccomp_syscall_resolve_name(name.encode()), *numbers) < 0
    print(errno.errorcode[ctypes.get_errno()] if failed else 'ok')
"""
REFUSED = {
    "io_uring_setup": "ENOSYS", "keyctl": "ENOSYS", "userfaultfd,1": "ENOSYS", "bpf": "EPERM",
    "perf_event_open": "EPERM", "process_vm_readv": "EPERM", "pidfd_getfd": "EPERM",
    "socket,40,1": "EAFNOSUPPORT", "socket,0x100000028,1": "EAFNOSUPPORT",
    "socket,16,3,12": "EPROTONOSUPPORT", "socket,16,3,0x10000000c": "EPROTONOSUPPORT",
    "ioctl,0,0x100005412": "EPERM", "fcntl,999,1024": "EINVAL",
}


@pytest.mark.both_backends
def test_the_kernels_risky_corners_are_closed(world):
    calls = "python3", "-c", CALL, *REFUSED, "socket,16,3,0"
    inside = world.devbox("run", *calls, check=True).stdout.split()
    assert inside == [*REFUSED.values(), "ok"]
    assert world.run(*calls, check=True).stdout.split() != inside


if platform.machine() == "x86_64":
    def test_32_bit_calls_are_filtered_too(world):
        world.write("call.c", """
#include <stdio.h>
static int call(int number, int first) {
  asm volatile("int $0x80" : "+a"(number) : "b"(first), "c"(1), "d"(0) : "memory");
  return number;
}
int main() { printf("%d %d %d %d", call(20, 0) > 0, call(288, 0), call(359, 40), call(102, 1)); }
""")
        world.sh("gcc -o call call.c")
        # getpid, keyctl, socket(AF_VSOCK) and socketcall(SYS_SOCKET).
        assert world.devbox("run", "./call").stdout == "1 -38 -97 -97"


def test_tracing_needs_the_flag_and_never_reaches_the_init(world):
    assert "not permitted" in world.devbox("run", "strace", "true").stderr
    assert "exit_group(0)" in world.devbox("run", "--ptrace", "strace", "true", check=True).stderr
    assert "exited normally" in world.devbox("run", "--ptrace", "gdb", "-batch", "-nx", "-ex",
                                             "run", "/bin/true", check=True).stdout
    assert "not permitted" in world.devbox("run", "--ptrace", "strace", "-p", "1").stderr


def test_other_sandboxes_run_nested(world):
    world.devbox("run", "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev",
                 "/dev", "true", check=True)
    page = world.write("page.html", "<script>document.write(6 * 7)</script>")
    result = world.devbox("run", "chromium", "--headless", "--disable-gpu", "--dump-dom",
                          f"file://{page}", check=True)
    assert "42" in result.stdout


def test_a_file_on_stdin_stays_read_only_and_keeps_its_offset(world):
    file = world.write(world.home / "notes", "one\ntwo\n")
    result = world.sh("""{ devbox run bash -c 'read x; echo $x; echo evil > /dev/stdin
                                              chmod 777 /dev/stdin; true'; cat; } < ~/notes""")
    assert result.stdout == file.read_text() == "one\ntwo\n"
    assert file.stat().st_mode & 0o777 == 0o644


def test_strict_sockets_refuse_one_that_the_host_makes_later(world):
    world.policy({"strict_sockets": True, "fs": {"race_free": False}})
    if world.run("python3", "-c", "import ctypes; exit(ctypes.CDLL(None).syscall(444, 0, 0, 1) < 9)"
                 ).returncode != 0:
        assert "Landlock" in world.devbox("run", "true").stderr
        return
    run = world.start("devbox", "run", "python3", "-uc", """
import os, socket
own = socket.socket(socket.AF_UNIX)
own.bind('own.sock')
own.listen()
socket.socket(socket.AF_UNIX).connect('own.sock')
os.mkdir('moved')
os.rename('own.sock', 'moved/own.sock')
input('ready')
socket.socket(socket.AF_UNIX).connect('late.sock')""")
    run.wait_for("ready")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(world.project / "late.sock"))
        server.listen()
        run.send("\n")
        assert run.wait() == 1
    assert "PermissionError" in run.stderr


@pytest.mark.parametrize("limits", [{"memory": "1G"}, {"processes": 100}])
def test_limits_that_cannot_be_enforced_stop_the_launch(world, limits):
    world.policy({"limits": limits})
    result = world.run("bwrap", "--dev-bind", "/", "/", "--tmpfs", "/sys/fs/cgroup",
                       "devbox", "run", "touch", "ran")
    assert result.returncode == 125
    assert "systemd-run" in result.stderr
    assert not (world.project / "ran").exists()


def self_test(world):
    report = json.loads(world.devbox("doctor", "--self-test", "--json").stdout)
    assert "egress" in [check["name"] for check in report["checks"]], report
    # This world has no podman.
    return [check["name"] for check in report["checks"]
            if check["status"] != "ok" and check["name"] != "containers"]


@pytest.mark.parametrize("mode", ["deny", "all"])
def test_the_self_test_passes_and_leaves_nothing(world, mode):
    world.policy({"network": {"mode": mode}})
    assert self_test(world) == []
    assert not world.dns.queries
    assert not list(world.home.rglob("devbox-self-test-*"))


def test_the_self_test_finds_what_the_settings_give_away(world):
    world.policy({"fs": {"reveal": ["*.key"]}, "env": {"pass": ["SELF_*"]}})
    assert self_test(world) == ["project secrets", "variables"]


def test_a_nested_namespace_does_not_reach_x_tables(world):
    result = world.devbox("run", "unshare", "-Urn", "python3", "-c", """
import errno, socket
v4, v6 = socket.socket(socket.AF_INET), socket.socket(socket.AF_INET6)
options = [(v4, socket.SOL_IP, option) for option in (64, 65, 67, 83, 96, 128, 131, 1153)]
options += [(v6, socket.IPPROTO_IPV6, option) for option in (64, 65, 68, 69)]
for each, level, option in options:
    for call in each.getsockopt, each.setsockopt:
        try:
            call(level, option, 1)
        except OSError as error:
            print(errno.errorcode[error.errno])
v4.setsockopt(socket.SOL_IP, socket.IP_TTL, 9)
v6.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, 4)
""", check=True)
    assert result.stdout.split() == ["EPERM"] * 24
