"""The process that parses the sandbox's traffic, as the host sees it."""

import contextlib
import errno
import json
import mmap
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import linux, proxy_pid, wait_until
from harness.machine import GID, UID
from harness.pki import Authority
from harness.process import TIMEOUT, children, named_child, process_status
from harness.sanitizers import REPORTS, take_reports
from harness.world import BINARY, SANITIZED
from wire import Inside

HOST = "a.test"

WITHOUT_LANDLOCK = ["python3", "-c", """
import ctypes, os, sys
seccomp = ctypes.CDLL('libseccomp.so.2')
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
call = seccomp.seccomp_syscall_resolve_name(b'landlock_create_ruleset')
assert seccomp.seccomp_rule_add(rules, 0x50026, call, 0) == seccomp.seccomp_load(rules) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""]


def filters(task):
    return int((task / "status").read_text().split("Seccomp_filters:")[1].split()[0])


def files_held(process):
    """Their inodes. Sockets and the like are on no mount that a process sees."""
    mounts = {line.split()[0] for line in (process / "mountinfo").read_text().splitlines()}
    found = set()
    for entry in (process / "fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            mount, inode = re.search(r"mnt_id:\t(\d+)\nino:\t(\d+)", entry.read_text()).groups()
            found |= {int(inode)} if mount in mounts else set()
    return found


@pytest.mark.parametrize("wrapper", [[], WITHOUT_LANDLOCK], ids=["landlock", "no-landlock"])
def test_every_thread_of_the_proxy_is_filtered_and_holds_no_file_but_the_log(world, wrapper):
    world.https(HOST)
    inside = Inside(world, "--allow", HOST, wrapper=wrapper)
    assert inside.get(HOST).status == 200
    proxy = Path(f"/proc/{proxy_pid(inside.process.pid)}")
    threads = list((proxy / "task").iterdir())
    assert len(threads) > 1
    assert {filters(thread) for thread in threads} == {
        filters(Path(f"/proc/{inside.process.pid}")) + 1}
    own = [Path("/dev/null"), *world.home.glob(".local/state/**/*.jsonl"),
           *REPORTS.glob(f"*.{proxy.name}")]
    assert files_held(proxy) == {file.stat().st_ino for file in own}
    assert [record["status"] for record in inside.finish()] == [200]


@pytest.mark.parametrize("place, status", [("/usr/local/share/root.pem", 200),
                                           ("/etc/company/root.pem", 200),
                                           ("/home/tester/root.pem", 502)])
def test_the_proxy_reads_the_systems_files_and_not_the_home(world, place, status):
    authority = Authority("Another CA")
    world.https(HOST, tls=authority.server_context(HOST))
    root = world.write(place, authority.certificate)
    name = world.run("openssl", "x509", "-noout", "-hash", "-in", root, check=True).stdout.strip()
    # OpenSSL opens this only when a certificate names it.
    Path(f"/etc/ssl/certs/{name}.0").symlink_to(root)
    assert Inside(world, "--allow", HOST).get(HOST).status == status


def test_the_proxy_cannot_read_a_project_among_the_systems_files(world):
    world.project = world.write("/usr/local/src/project/root.pem", "").parent
    test_the_proxy_reads_the_systems_files_and_not_the_home(world, "root.pem", 502)


def test_a_library_in_the_home_still_loads(world):
    world.https(HOST)
    cache = world.run("/sbin/ldconfig", "-p", check=True).stdout.split()
    installed = Path(next(word for word in cache if word.endswith("/libhs.so.5"))).resolve()
    (world.home / "lib").mkdir()
    shutil.copy(installed, world.home / "lib/libhs.so.5")
    world.write(world.home / ".config/devbox/config.json",
                json.dumps({"secrets": {"TOKEN": {"hosts": ["own.test"]}}}))
    token = "Zq7Lm2XwRt5Yb8Nc3Vd6"
    inside = Inside(world, "--allow", HOST, env={"TOKEN": token},
                    wrapper=["env", f"LD_LIBRARY_PATH={world.home}/lib"])
    assert inside.get(HOST, "/" + token).reason == "secret_leak"
    maps = Path(f"/proc/{proxy_pid(inside.process.pid)}/maps").read_text()
    assert str(world.home / "lib/libhs.so.5") in maps


def test_name_services_may_use_what_the_proxy_may_not(world):
    hosts = world.write(world.home / "hosts", f"{world.address_of(HOST)} b.test\n")
    world.http(HOST)
    Path("/etc/hosts").unlink()
    Path("/etc/hosts").symlink_to(hosts)
    result = world.devbox("run", "--allow", "b.test", "curl", "-fsS", "http://b.test", check=True)
    assert "b.test" in result.stdout


def memory_of(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", maps, re.M):
            for page in range(int(start, 16), int(end, 16), mmap.PAGESIZE):
                try:
                    yield os.pread(memory.fileno(), mmap.PAGESIZE, page)
                except OSError as error:
                    # Since glibc 2.42 a stack's guard page lies within its mapping.
                    assert error.errno == errno.EIO


@pytest.mark.release_only
def test_the_proxy_does_not_hold_the_hosts_environment(world):
    world.https(HOST)
    world.write(world.home / ".config/devbox/config.json", json.dumps(
        {"secrets": {"BOUND": {"hosts": [HOST]},
                     "ASKED": {"hosts": [HOST], "command": ["echo", "Yb8Nc3Vd6Zq7"]}}}))
    env = {f"UNRELATED_{count}": "Kx9Tq4Wm" * count for count in (10, 100, 1000, 15000)}
    inside = Inside(world, "--allow", HOST, env={**env, "BOUND": "Zq7Lm2XwRt5Y"})
    assert inside.get(HOST).status == 200
    # Or it could give memory back between the listing and the reading.
    os.kill(proxy := proxy_pid(inside.process.pid), signal.SIGSTOP)
    threads = list(map(int, os.listdir(f"/proc/{proxy}/task")))
    wait_until(lambda: all(process_status(thread)[0] == b"T" for thread in threads))
    linux.create_files_as(os.getuid(), os.getgid())
    memory = b"".join(memory_of(proxy))
    linux.create_files_as(UID, GID)
    # A register's worth may stay behind.
    assert (b"Zq7Lm2XwRt5Y" in memory, memory.count(b"Kx9Tq4Wm" * 10)) == (True, 0)


@pytest.mark.release_only
@pytest.mark.parametrize("projects", [1, 5000])
def test_the_view_does_not_hold_the_tokens_of_the_users_settings(world, projects):
    tokens = [f"tok_Zq8Lm3Vx7Rb2Nc5Kd9Tf4Wg{number}" for number in range(4)]
    world.write(world.home / ".claude.json", json.dumps({
        "mcpServers": {"own": {"url": f"https://{HOST}/", "headers": {"X-Key": tokens[0]}}},
        "projects": {f"/{number}": {"lastPrompt": "x" * 100} for number in range(projects)}}))
    world.write(world.home / ".claude/settings.json",
                json.dumps({"env": {"ANTHROPIC_AUTH_TOKEN": tokens[1]}}))
    world.write(world.home / ".npmrc", f"//registry.npmjs.org/:_authToken={tokens[2]}\n")
    world.write(world.home / ".netrc", f"machine {HOST} login me password {tokens[3]}\n")
    run = world.start("devbox", "run", "--profile", "claude", "--allow", "@npm",
                      "sh", "-c", "echo ready; sleep 1000")
    run.wait_for("ready")
    os.kill(view := named_child(run.pid, "devbox-view"), signal.SIGSTOP)
    threads = list(map(int, os.listdir(f"/proc/{view}/task")))
    wait_until(lambda: all(process_status(thread)[0] == b"T" for thread in threads))
    linux.create_files_as(os.getuid(), os.getgid())
    memory = b"".join(memory_of(view))
    linux.create_files_as(UID, GID)
    os.kill(view, signal.SIGCONT)
    assert str(world.project).encode() in memory
    assert [token for token in tokens if token.encode() in memory] == []


def test_the_proxys_death_ends_the_run(world):
    run = world.start("devbox", "run", "--proxy", "sh", "-c", "echo ready; sleep 1000")
    run.wait_for("ready")
    os.kill(proxy_pid(run.pid), signal.SIGKILL)
    assert run.wait() == 125
    assert "the proxy died (Killed)" in run.stderr
    wait_until(lambda: not world.processes(), "every process to end")


def test_a_sanitizer_can_report_from_the_confinement_and_a_crash_leaves_no_core(world):
    inside = Inside(world, "--proxy", wrapper=["bash", "-c", 'ulimit -Sc hard; exec "$@"', "sh"])
    os.kill(proxy_pid(inside.process.pid), signal.SIGSEGV)
    assert inside.process.wait(TIMEOUT) == 125
    assert ["run_proxy" in report for report in take_reports()] == [True] * SANITIZED
    assert not os.listdir(world.project)


def test_the_proxy_is_suspended_along_with_devbox(world):
    world.https(HOST)
    shell = world.terminal("bash", "--norc", "--noediting")
    shell.sendline(f"devbox run --allow {HOST} sh -c 'echo rea\"\"dy; read _; curl https://{HOST}'")
    shell.expect_exact("ready")
    [devbox] = children(shell.pid)
    proxy = proxy_pid(devbox)
    shell.sendcontrol("z")
    shell.expect_exact("Stopped")
    wait_until(lambda: process_status(proxy)[0] == b"T")
    shell.sendline("fg")
    wait_until(lambda: process_status(proxy)[0] != b"T")
    shell.sendline("")
    shell.expect_exact(f"hello from {HOST}")


@pytest.mark.release_only
def test_the_binary_is_hardened():
    facts = subprocess.check_output(
        ["readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms", BINARY], text=True)
    line = {words[0] if words[0].startswith("GNU_") else words[1]: words
            for words in map(str.split, facts.splitlines()) if len(words) > 1}
    assert {"PIE", "NOW"} <= set(line["(FLAGS_1)"])
    assert "GNU_RELRO" in line
    assert line["GNU_STACK"][-2] == "RW"
    assert "__stack_chk_fail" in facts
    assert any(f"__{name}_chk" in facts for name in ("memcpy", "read", "poll", "snprintf"))
    # Text of the bounds check in the library's containers, wherever the handler is linked from.
    assert b"__n < this->size()" in BINARY.read_bytes()
