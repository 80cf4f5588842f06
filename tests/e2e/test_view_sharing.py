"""The host and several runs share files, and lose nothing."""

import fcntl
import glob
import mmap
import os
import shlex
import signal
from pathlib import Path

import pytest

from harness import wait_until
from harness.process import process_status
from projects import Live, inside

SIDES = (), ("devbox", "run"), ("devbox", "run")
# All start together, once each has said that it is there.
TOGETHER = """
import os, sys, time
me = sys.argv[1]
open("ready" + me, "w").close()
while not all(os.path.exists(f"ready{n}") for n in range(3)):
    time.sleep(0.002)
"""


def on_every_side(world, program):
    workers = [world.start(*sandbox, "python3", "-c", TOGETHER + program, str(number))
               for number, sandbox in enumerate(SIDES)]
    for worker in workers:
        assert worker.wait() == 0, worker.stderr


def test_no_append_is_lost(world):
    on_every_side(world, """
kept = os.open("log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
for n in range(1000):
    os.write(kept, f"{me} kept {n}\\n".encode())
    with open("log", "a+") as file:
        file.write(f"{me} opened {n}\\n")""")
    assert sorted((world.project / "log").read_text().splitlines()) == sorted(
        f"{side} {how} {n}" for side in range(3) for how in ("kept", "opened") for n in range(1000))


@pytest.mark.parametrize("lock", ["flock", "lockf"])
@pytest.mark.parametrize("count", [
    "os.pwrite(file, b'%8d' % (int(os.pread(file, 8, 0)) + 1), 0)",
    "pages[:8] = b'%8d' % (int(pages[:8]) + 1)"])
def test_a_counter_behind_a_lock_misses_no_step(world, lock, count):
    world.write("counter", "0".rjust(8))
    on_every_side(world, f"""
import fcntl, mmap
file = os.open("counter", os.O_RDWR)
pages = mmap.mmap(file, 0)
for n in range(300):
    fcntl.{lock}(file, fcntl.LOCK_EX)
    {count}
    fcntl.{lock}(file, fcntl.LOCK_UN)
    time.sleep(0.0005)""")
    assert int((world.project / "counter").read_text()) == 900


def test_mappings_of_one_page_keep_each_others_bytes(world):
    world.write("shared", bytes(3000))
    on_every_side(world, """
import mmap
pages = mmap.mmap(os.open("shared", os.O_RDWR), 0)
for n in range(1000):
    pages[3 * n + int(me)] = ord(me)
    if me != "0":
        pages.flush()
    time.sleep(0.0002)""")
    assert (world.project / "shared").read_text() == "012" * 1000


def test_a_mapping_can_put_back_what_a_hole_took(world):
    world.write("shared", "x" * 3000)
    world.devbox("run", "python3", "-c", """
import ctypes, mmap, os
file, punch_hole = os.open("shared", os.O_RDWR), 3
pages = mmap.mmap(file, 0)
assert pages[0] == ord("x")
assert ctypes.CDLL(None).fallocate(file, punch_hole, ctypes.c_long(10), ctypes.c_long(20)) == 0
pages[10:20] = b"x" * 10""", check=True)
    assert (world.project / "shared").read_text() == "x" * 20 + "\0" * 10 + "x" * 2970


def test_a_mapping_does_not_undo_a_write_to_its_page(world):
    world.write("shared", bytes(3000))
    world.devbox("run", "python3", "-c", """
import mmap, os, time
pages = mmap.mmap(os.open("shared", os.O_RDWR), 0)
if os.fork() == 0:
    while True:
        pages[0] = ord("x")
writer = os.open("shared", os.O_WRONLY)
for n in range(1, 3000):
    os.pwrite(writer, b"x", n)
pages.flush()""", check=True)
    assert (world.project / "shared").read_text().count("x") == 3000


@pytest.mark.release_only
def test_a_large_mapping_takes_bounded_memory_and_costs_no_other_its_care(world):
    world.write("large", b"x" * (320 << 20))
    small = world.write("small", "....")
    live = Live(world)
    live.process.send("python3 -c " + shlex.quote("""
import mmap, os
large = mmap.mmap(os.open("large", os.O_RDWR), 0)
assert large.find(b"y") < 0
small = mmap.mmap(os.open("small", os.O_RDWR), 0)
small[0] = ord("a")
print("stored", flush=True)
input()
small.flush()
print("flushed", flush=True)""") + "\n")
    live.process.wait_for("stored")
    with small.open("r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        pages[1] = ord("b")
    live.process.send("\n")
    live.process.wait_for("flushed")
    assert small.read_text() == "ab.."
    status = Path(f"/proc/{live.server}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 290 << 10


def test_a_lock_shows_a_reader_what_the_host_stored_through_a_mapping(world):
    counter = world.write("counter", "0")
    reader = world.start("devbox", "run", "python3", "-uc", """
import fcntl, mmap, os, sys
file = os.open("counter", os.O_RDONLY)
pages = mmap.mmap(file, 0, prot=mmap.PROT_READ)
for line in sys.stdin:
    fcntl.flock(file, fcntl.LOCK_SH)
    print(line.strip(), chr(pages[0]), os.pread(file, 1, 0).decode())
    fcntl.flock(file, fcntl.LOCK_UN)""")
    with counter.open("r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        for digit in "123":
            pages[0] = ord(digit)
            reader.send(f"turn{digit}\n")
            wait_until(lambda: reader.stdout.count("\n") == int(digit))
    assert reader.stdout == "turn1 1 1\nturn2 2 2\nturn3 3 3\n"


def test_a_lock_that_becomes_shared_shows_what_was_stored_under_it(world):
    world.write("counter", "0")
    writer = world.start("devbox", "run", "python3", "-uc", """
import fcntl, mmap, os
file = os.open("counter", os.O_RDWR)
pages = mmap.mmap(file, 0)
for digit in b"123456789":
    fcntl.lockf(file, fcntl.LOCK_EX)
    pages[0] = digit
    print("stored", chr(digit))
    input()
    fcntl.lockf(file, fcntl.LOCK_SH)
    input()""")
    with (world.project / "counter").open("rb", buffering=0) as file:
        for digit in "123456789":
            writer.wait_for(f"stored {digit}")
            writer.send("\n")
            fcntl.lockf(file, fcntl.LOCK_SH)
            assert os.pread(file.fileno(), 1, 0).decode() == digit
            fcntl.lockf(file, fcntl.LOCK_UN)
            writer.send("\n")


@pytest.mark.parametrize("steps", [
    # The descriptor of an earlier lock lives on in a child.
    """
first = os.open("lock", os.O_WRONLY | os.O_TRUNC)
fcntl.lockf(first, fcntl.LOCK_EX)
fcntl.lockf(first, fcntl.LOCK_UN)
child = subprocess.Popen("cat", stdin=subprocess.PIPE, pass_fds=[first])
os.close(first)
fcntl.lockf(os.open("lock", os.O_WRONLY), fcntl.LOCK_EX)
child.communicate()""",
    # The lock of an open file description outlives the process that took it.
    *(f"""
file = os.open("lock", {flags})
if os.fork() == 0:
    fcntl.fcntl(file, fcntl.{command}, struct.pack("hh28x", fcntl.{kind}, 0))
    os._exit(0)
os.wait()""" for flags, command, kind in [("os.O_WRONLY", "F_OFD_SETLK", "F_WRLCK"),
                                          ("os.O_WRONLY | os.O_TRUNC", "F_OFD_SETLKW", "F_WRLCK"),
                                          ("os.O_RDONLY", "F_OFD_SETLK", "F_RDLCK")])],
    ids=["process", "description", "truncated", "read-only"])
def test_a_record_lock_lasts_as_long_as_on_a_disk(world, steps):
    world.write("lock", "")
    rival = "import fcntl; fcntl.lockf(open('lock', 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    for sandbox in SIDES[:2]:
        result = world.run(*sandbox, "python3", "-c", "import fcntl, os, struct, subprocess"
                           f"{steps}\nsubprocess.run(['python3', '-c', {rival!r}])", check=True)
        assert "BlockingIOError" in result.stderr


@pytest.mark.parametrize("flags, lock", [("os.O_WRONLY | os.O_TRUNC", "LOCK_EX"),
                                         ("os.O_RDONLY", "LOCK_SH")])
def test_a_lock_ends_with_its_process_though_the_parent_has_the_file_open(world, flags, lock):
    world.write("lock", "")
    program = f"""import fcntl, os
file = os.open("lock", {flags})
if os.fork() == 0:
    fcntl.lockf(file, fcntl.{lock})
    os._exit(0)
assert os.wait()[1] == 0
fcntl.lockf(open("lock", "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)
print("free")"""
    for sandbox in SIDES[:2]:
        assert world.run(*sandbox, "python3", "-c", program, check=True).stdout == "free\n"


@pytest.mark.parametrize("open_first", [False, True])
@pytest.mark.parametrize("call", ["copy_file_range(source, target, 9999)",
                                  "sendfile(target, source, None, 9999)"])
def test_a_copy_has_what_the_host_has_appended(world, call, open_first):
    world.write("log", "old\n")
    live = Live(world)
    live.run("cat log" + "; exec 7<log" * open_first)
    world.sh("echo new >>log")
    live.settle()
    program = f"""import os
source = {7 if open_first else 'os.open("log", os.O_RDONLY)'}
target = os.open("copy", os.O_WRONLY | os.O_CREAT)
os.lseek(source, 0, os.SEEK_SET)
while os.{call}: pass"""
    script = f"python3 -c {shlex.quote(program)}; cat copy"
    if open_first:
        wait_until(lambda: live.run(script) != "old\n")
    assert live.run(script) == "old\nnew\n"


def test_only_one_side_creates_a_lock_file(world):
    on_every_side(world, """
for n in range(300):
    try:
        os.write(os.open(f"{n}.lock", os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND), b"x")
    except FileExistsError:
        pass""")
    assert {file.read_text() for file in world.project.glob("*.lock")} == {"x"}


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("reconnect", [False, True])
def test_sqlite_keeps_every_row(world, mode, reconnect):
    world.run("sqlite3", "app.db", f"pragma journal_mode={mode}; create table t(side, n, text);"
              "create index i on t(text)", check=True)
    on_every_side(world, f"""
import sqlite3
database = sqlite3.connect("app.db", timeout=100)
for n in range(200):
    with database:
        database.execute("insert into t values (?, ?, hex(randomblob(300)))", (me, n))
    assert database.execute("select count(*) from t where side = ?", me).fetchall() == [(n + 1,)]
    if {reconnect}:
        database.close()
        database = sqlite3.connect("app.db", timeout=100)""")
    assert world.run("sqlite3", "app.db", "pragma integrity_check; select count(*) from t"
                     ).stdout.split() == ["ok", "600"]


def test_a_reader_of_sqlites_index_does_not_keep_it_in_the_view(world):
    host = world.start("sqlite3", "app.db")
    host.send("pragma journal_mode=wal; create table t(n); select 'ready';\n")
    host.wait_for("ready")
    live = Live(world)
    live.run("exec 9<app.db-shm; sqlite3 app.db 'insert into t values (1)'")
    assert "app.db-shm" in live.run("cat /proc/self/mountinfo")
    host.send("select 'rows', count(*) from t;\n")
    host.wait_for("rows|1")


def test_a_wait_for_the_hosts_lock_can_be_interrupted_and_ends_with_the_lock(world):
    holder = world.start("flock", "lock", "sh", "-c", "echo held; cat")
    holder.wait_for("held")
    live = Live(world)
    assert live.run("flock -n lock true; echo $?; flock -w .1 lock true; echo $?") == "1\n1\n"
    live.process.send("flock lock echo mine\n")
    holder.wait()
    live.process.wait_for("mine")


def test_the_view_grants_locks_while_devbox_is_suspended(world):
    world.write("lock", "")
    run = world.start("devbox", "run", "python3", "-c", """import fcntl, os, time
print("ready", flush=True)
while not os.path.exists("go"):
    time.sleep(0.002)
fcntl.lockf(os.open("lock", os.O_RDONLY), fcntl.LOCK_SH)
open("locked", "w").close()""")
    run.wait_for("ready")
    os.kill(run.pid, signal.SIGSTOP)
    wait_until(lambda: process_status(run.pid)[0] == b"T")
    world.write("go", "")
    wait_until((world.project / "locked").exists)
    os.kill(run.pid, signal.SIGCONT)
    assert run.wait() == 0


def test_a_signal_ends_the_wait_for_a_lock_that_begins_with_a_write_back(world):
    with world.write("data", "x" * (16 << 20)).open("r+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        result = world.devbox("run", "python3", "-c", """import fcntl, mmap, os, signal
file = open("data", "r+")
pages = mmap.mmap(file.fileno(), 0)
pages[:] = b"y" * len(pages)
signal.signal(signal.SIGALRM, lambda *_: os._exit(7))
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.1)
fcntl.lockf(file, fcntl.LOCK_SH)""")
    assert result.returncode == 7, result.stderr


POSTGRES = max(glob.glob("/usr/lib/postgresql/*/bin"))
START = f"{POSTGRES}/pg_ctl -sw -D .pg -o \"-k /tmp -h ''\" -l /tmp/log start"
STOP = f"{POSTGRES}/pg_ctl -sw -D .pg stop"


def sql(text):
    return f"psql -h /tmp -qAt postgres -c {shlex.quote(text)}"


def test_postgresql_runs_on_one_side_at_a_time(world):
    inside(world, f"{POSTGRES}/initdb -N .pg; {START}; "
           f"{sql('create table t as select generate_series(1, 50000) n')}; {STOP}")
    world.sh(f"{START}; {sql('insert into t values (0)')}")
    second = inside(world, f"{POSTGRES}/postgres -D .pg -k /tmp -h ''", check=False)
    assert second.returncode == 1 and "postmaster.pid" in second.stderr
    world.sh(STOP)

    live = Live(world)
    assert live.run(f"{START}; {sql('select count(*) from t')}") == "50001\n"
    for refused in (world.sh(f"{POSTGRES}/postgres -D .pg -k /tmp -h ''", check=False),
                    inside(world, f"{POSTGRES}/postgres -D .pg -k /tmp -h ''", check=False)):
        assert refused.returncode == 1 and "postmaster.pid" in refused.stderr
    # The end of the run kills the server, and the next one recovers.
    live.run(sql("insert into t values (-1)"))
    live.end()
    wait_until(lambda: not world.processes())
    assert inside(world, f"{START}; {sql('select count(*) from t')}").stdout == "50002\n"
