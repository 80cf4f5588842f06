"""A file on stdout or stderr gets the command's output, and is otherwise out of its reach."""

import pytest

from faults import Disk
from harness import wait_until


def test_a_log_that_is_appended_to_cannot_be_read_truncated_or_made_executable(world):
    log = world.write(world.home / "all.log", "earlier\n", 0o600)
    script = ("exec 3>&1; dd if=/dev/fd/3 iflag=nonblock of=loot; chmod 755 /dev/fd/3;"
              "echo one >/dev/stdout; echo two >&3")
    world.sh(f"devbox run sh -c '{script}' >>~/all.log")
    assert (world.project / "loot").read_text() == ""
    assert log.read_text() == "earlier\none\ntwo\n"
    assert log.stat().st_mode & 0o777 == 0o600


@pytest.mark.both_backends
def test_output_arrives_whole_and_in_order(world):
    script = "for n in $(seq 500); do echo $n; echo $n >&2; done; seq 300000; exit 3"
    result = world.sh(f"{{ echo first; devbox run sh -c '{script}' || echo $?; }} >~/out 2>&1")
    numbers = [n // 2 for n in range(2, 1002)] + [*range(1, 300001), 3]
    assert (world.home / "out").read_text().split() == ["first", *map(str, numbers)]
    assert result.stdout == ""
    world.sh("devbox run sh -c 'echo out; echo err >&2' >~/out 2>~/err")
    assert [(world.home / name).read_text() for name in ("out", "err")] == ["out\n", "err\n"]


def test_output_that_does_not_fit_fails_the_run(world):
    result = world.sh("ulimit -f 1024; devbox run head -c 1048577 /dev/zero >~/out", check=False)
    assert result.returncode == 125
    assert "cannot write the command's output: File too large" in result.stderr


def test_output_to_a_full_disk_fails_the_run(world):
    Disk(world.home / "disk").fill()
    result = world.sh("devbox run yes >~/disk/out", check=False)
    assert result.returncode == 125
    assert "cannot write the command's output: No space left" in result.stderr


def test_what_exec_leaves_behind_goes_on_writing(world):
    run = world.start("devbox", "run", "sh", "-c", "mkfifo /tmp/next; echo ready; read x; true")
    run.wait_for("ready")
    world.sh("devbox exec sh -c 'echo now; cat /tmp/next &' >~/out 2>&1")
    assert (world.home / "out").read_text() == "now\n"
    world.devbox("exec", "sh", "-c", "echo later >/tmp/next", check=True)
    wait_until(lambda: (world.home / "out").read_text() == "now\nlater\n")
    assert run.wait() == 0
