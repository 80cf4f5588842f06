"""What only a VM has. The tests marked `both_backends` show that it keeps the usual promises."""

import contextlib
import ctypes
import fcntl
import json
import os
import re
import signal
import socket
import sqlite3
import struct
import tempfile
from pathlib import Path

import pytest

from harness import World, machine, vm, wait_until
from projects import SECRET, Live, held, make_repository


@pytest.fixture
def backend():
    return "vm"


CGROUPS = Path("/sys/fs/cgroup")
# Stands for a delegated cgroup. What is written to its `cgroup.procs` goes to the pipe `moved`.
MOCK_CGROUP = f"""cd {CGROUPS}; own=devbox-$$; mkdir -p $own/sandbox
ln moved $own/sandbox/cgroup.procs; touch cgroup.procs $own/{{memory,pids}}.max
cd "$OLDPWD"; exec "$@"
"""


def init_of(pid):
    """Process 1 of the sandbox of `pid`."""
    status = Path(f"/proc/{pid}/status").read_text()
    if re.search(r"NSpid:.*\t1\n", status):
        return pid
    return init_of(int(status.partition("PPid:")[2].split()[0]))


def pids_of(world, name):
    return [pid for pid, words in world.processes().items() if Path(words[0]).name == name]


def test_the_guest_has_its_own_kernel_and_its_host_side_is_confined(world):
    vm.configure(world, "bwrap", memory="400M", cpus=3)
    world.policy({"limits": {"processes": 20, "memory": "500M"}})
    machine.bind(world.write("/tmp/cgroup/cgroup.subtree_control", "memory pids").parent, CGROUPS)
    world.sh(f"mkfifo {CGROUPS}/moved")
    moved = open(CGROUPS / "moved", "r+b", 0)
    live = Live(world, "--backend", " VM ", prefix=["bash", "-ec", MOCK_CGROUP, "-"])
    cgroup, = CGROUPS.glob("devbox-*")
    assert (cgroup / "memory.max").read_text() == str((400 + 1024) << 20)
    assert (cgroup / "pids.max").read_text() == str(256 + 3 + 1)

    assert live.run("uname -r") == next(vm.KERNEL.glob("**/lib/modules/*")).name + "\n"
    assert live.run("nproc") == "3\n"
    assert 300 << 10 < int(live.run("grep MemTotal /proc/meminfo").split()[1]) < 400 << 10
    assert live.run("stat -fc '%b %c' /run") == "65536 16384\n"

    (qemu,), (relay,) = pids_of(world, "qemu-system-x86_64"), pids_of(world, "relay")
    servers = pids_of(world, "virtiofsd")
    assert len(servers) >= 2
    for pid in qemu, relay, *servers:
        status = Path(f"/proc/{pid}/status").read_text()
        assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
        for kind in "user", "mnt", "pid", "net", "ipc":
            assert os.readlink(f"/proc/{pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
    with moved:
        assert moved.read(99).decode() == f"{init_of(qemu)}{init_of(relay)}"
    assert not Path(f"/proc/{qemu}/root/home").exists()
    shared = Path(f"/proc/{relay}/root/guest")
    assert (shared / "run/devbox").exists()
    assert not [*shared.glob("proc/*"), *shared.glob("dev/*")]

    assert live.run("tail /dev/zero; echo $?").endswith("137\n")
    assert "Resource temporarily" in live.run(
        "perl -e 'for (1..30) { defined($p = fork) or die $!; $p or sleep 1000 }'")
    said = live.end()
    assert "vm.memory" in said and "limits.processes" in said
    wait_until(lambda: not world.processes())
    log, = world.home.glob(".local/state/devbox/projects/*/logs/*.jsonl")
    assert json.loads(log.read_text().splitlines()[0])["backend"] == "vm"


def test_the_hosts_edits_show_at_once_on_a_disk_that_reuses_inode_numbers():
    with (tempfile.TemporaryDirectory(dir="/var/tmp") as home,
          contextlib.closing(World({vm.KERNEL: vm.install(), machine.HOME: Path(home)})) as world):
        vm.configure(world, memory="512M")
        make_repository(world)
        world.write(".env", f"TOKEN={SECRET}\n")
        live = Live(world)
        for turn in range(5):
            world.sh(f"echo file {turn} >new; mv new file; echo other {turn} >other{turn}\n"
                     f"rm -rf sub; mkdir sub; echo deep {turn} >sub/file")
            live.settle()
            assert live.run(f"cat file other{turn} sub/file") == (
                f"file {turn}\nother {turn}\ndeep {turn}\n")
        assert live.run("ls late; echo one >>log").startswith("ls: cannot")
        world.sh(f"echo two >>log; echo KEY={SECRET} >.env.local; touch late")
        live.settle()
        assert live.run("ls late; echo three >>log; cat log") == "late\none\ntwo\nthree\n"
        assert SECRET not in live.run("cat .env .env.local")
        assert live.run("echo a >.envrc; echo b >>.envrc; cat .envrc") == "a\nb\n"
        live.end()
        assert list(held(world)) == [".envrc"]


def udp_frame(receiver, source, destination, port, text):
    header = struct.pack("!BxHxxxxBBxx4s4s", 0x45, 28 + len(text), 64, socket.IPPROTO_UDP,
                         socket.inet_aton(source), socket.inet_aton(destination))
    checksum = -int.from_bytes(header, "big") % 0xffff
    return (receiver + b"\2\0\0\0\0\1\x08\0" + header[:10] + checksum.to_bytes(2, "big")
            + header[12:] + struct.pack("!HHHxx", 4000, port, 8 + len(text)) + text)


@pytest.mark.release_only
def test_frames_that_only_a_hostile_kernel_sends_get_nowhere(world):
    pidfd_getfd, get_hardware_address, guest = 438, 0x8927, "198.19.1.2"
    address = world.network.new_address()
    with world.network.far_side():
        granted, other = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    local = socket.socket(type=socket.SOCK_DGRAM)
    granted.bind((address, 5000))
    other.bind((address, 5001))
    local.bind(("127.0.0.1", 5000))
    Live(world, "--allow", f"udp://{address}:5000")
    qemu = os.pidfd_open(pids_of(world, "qemu-system-x86_64")[0])
    tap = open(ctypes.CDLL(None).syscall(pidfd_getfd, qemu, 6, 0), "wb", 0)
    os.close(qemu)
    with tap, granted, other, local:
        router = fcntl.ioctl(tap, get_hardware_address, bytes(40))[18:24]
        for source, destination, port in (("198.19.1.3", address, 5000), (guest, address, 5001),
                                          ("127.0.0.1", address, 5000), (guest, "127.0.0.1", 5000)):
            tap.write(udp_frame(router, source, destination, port, b"forged"))
        tap.write(udp_frame(router, guest, address, 5000, b"honest"))
        granted.settimeout(60)
        assert granted.recv(100) == b"honest"
        for silent in granted, other, local:
            silent.setblocking(False)
            with pytest.raises(BlockingIOError):
                silent.recv(100)


@pytest.mark.release_only
def test_a_database_works_inside_unless_the_host_has_it_open(world):
    world.sh("sqlite3 db 'pragma journal_mode=wal; create table t(n)'")
    live = Live(world)
    insert = "sqlite3 db 'insert into t values (1); select count(*) from t'"
    assert live.run(insert) == "1\n"
    with contextlib.closing(sqlite3.connect(world.project / "db")) as host:
        assert host.execute("select count(*) from t").fetchall() == [(1,)]
        assert "Error" in live.run(insert)
    assert live.run(insert) == "2\n"


@pytest.mark.release_only
def test_locks_keep_the_host_and_the_guest_apart(world):
    world.sh("sqlite3 db 'create table t(n)'; echo kept >data; touch lock")
    live = Live(world)
    with contextlib.closing(sqlite3.connect(world.project / "db")) as host:
        host.execute("insert into t values (1)")
        assert "Error" in live.run("sqlite3 db 'insert into t values (2)'")
        host.commit()
    assert live.run("sqlite3 db 'insert into t values (3); select n from t'") == "1\n3\n"

    def is_free(name, *flags):
        return world.run("flock", "-n", *flags, name, "true").returncode == 0

    with open(world.project / "data") as data, open(world.project / "lock") as lock:
        fcntl.flock(data, fcntl.LOCK_SH)
        fcntl.flock(lock, fcntl.LOCK_SH)
        assert "busy" in live.run("echo lost >data")
        assert "busy" in live.run("flock lock echo entered")
        assert live.run("cat data") == "kept\n"

    # Each lock outlasts other openings of its file, and the guest's own processes wait as ever.
    assert live.run("exec 5<data 6>>data 7>>data 8<lock 6>&-; flock 8; cat data lock") == "kept\n"
    assert not is_free("data", "-s") and not is_free("lock", "-s")
    assert live.run("exec 7>&-; flock -w 0.1 lock echo entered; exec 8<&-") == ""
    wait_until(lambda: is_free("data", "-s") and is_free("lock"))
    assert not is_free("data")
    live.run("exec 5<&-")
    wait_until(lambda: is_free("data"))


@pytest.mark.release_only
@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_the_host_cannot_use_a_database_that_the_guest_has_open(world, journal):
    world.sh(f"sqlite3 db 'pragma journal_mode={journal}; create table t(n)'")
    guest = world.start("devbox", "run", "sqlite3", "db")
    guest.send("insert into t values (1); select 'first';\n")
    guest.wait_for("first")
    # The lock outlasts another opening of the file.
    guest.send(".shell sqlite3 db 'insert into t values (2)'\nselect 'second';\n")
    guest.wait_for("second")
    assert "lock" in world.run("sqlite3", "db", "insert into t values (0)").stderr
    guest.send("insert into t values (3);\n")
    assert guest.wait() == 0
    assert world.run("sqlite3", "db", "select n from t").stdout == "1\n2\n3\n"


@pytest.mark.release_only
@pytest.mark.parametrize("part", ["qemu-system-x86_64", "virtiofsd"])
def test_the_run_ends_with_any_part_of_the_vm(world, part):
    live = Live(world)
    os.kill(pids_of(world, part)[0], signal.SIGKILL)
    assert live.process.popen.wait(60) == 125
    live.process.wait_for("has stopped")
    wait_until(lambda: not world.processes())


def test_what_a_vm_cannot_keep_stops_the_launch_and_the_doctor_says_so(world):
    def refusal(*flags):
        result = world.devbox("run", *flags, "touch", "ran")
        assert result.returncode == 125 and not (world.project / "ran").exists()
        return result.stderr

    assert "does not work in a VM" in refusal("--with", "x11")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("/tmp/service")
        assert "cannot use the host's socket" in refusal("--rw", "/tmp/service")
    world.policy({"strict_sockets": True})
    assert '"strict_sockets" does not work in a VM' in refusal()
    world.policy({"limits": {"memory": "100M"}})
    assert "limits.memory" in refusal()
    machine.bind(world.write("/tmp/cgroup/none", "").parent, CGROUPS)
    world.policy({"limits": {"processes": 20}})
    assert "systemd-run" in refusal()
    world.policy({"vm": {"emulate": True}}, trust=False)
    assert "cannot be set in this file" in refusal()
    (world.project / ".devbox.json").unlink()

    kernel = vm.image()
    for path, cause in ((world.write("vmlinuz", kernel.read_bytes()), "a sandbox can change"),
                        (world.write("/tmp/alone/boot/vmlinuz", kernel.read_bytes()), "no modules"),
                        ("/etc/passwd", "not a Linux kernel"), ("/nowhere", "cannot read")):
        vm.configure(world, kernel=str(path))
        assert cause in refusal()
    if Path("/dev/kvm").exists():
        machine.bind(world.write("/tmp/closed", "", 0), Path("/dev/kvm"))
    vm.configure(world, emulate=False)
    assert '"emulate": true' in refusal()
    checks = json.loads(world.devbox("doctor", "--json").stdout)["checks"]
    assert {check["name"] for check in checks if "/dev/kvm" in check["detail"]} == {"config", "vm"}


def test_a_dry_run_shows_the_machine_and_builds_nothing(world):
    plan = world.devbox("run", "--dry-run", "true", check=True).stdout
    for part in "backend    vm", "-m 1024M", "virtiofsd", "chain guest_capture":
        assert part in plan
    assert not (world.home / ".local/state/devbox/vm").exists()


@pytest.mark.release_only
def test_the_doctor_proves_the_promises_in_a_vm(world):
    vm.configure(world, "bwrap", memory="512M")
    report = world.devbox("doctor", "--backend", "vm", "--self-test", check=True).stdout
    assert "runs a command under emulation" in report and "a denied host is refused" in report
    assert len(list(world.home.glob(".local/state/devbox/vm/*"))) == 2
    assert re.search(r"vm .* MiB  keep", world.devbox("clean", check=True).stdout)
    assert re.search(r"vm .* MiB  remove", world.devbox("clean", "vm", check=True).stdout)
    assert not (world.home / ".local/state/devbox/vm").exists()
