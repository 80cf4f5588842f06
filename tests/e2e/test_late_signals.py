"""Signals that reach devbox as the command ends."""

import os
import signal
from pathlib import Path

from harness import wait_until


def status_of(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split()[:2] for line in lines if line.split()[1:])[field + ":"]


def test_a_signal_that_the_init_never_reads_leaves_the_status_alone(world):
    for _ in range(10):
        run = world.start("devbox", "run", "sh", "-c", "echo up; read line; exit 3")
        run.wait_for("up\n")
        [command] = [pid for pid, words in world.processes().items() if words[:1] == ["sh"]]
        init, devbox = int(status_of(command, "PPid")), run.popen.pid
        os.kill(init, signal.SIGSTOP)
        wait_until(lambda: status_of(init, "State") == "T")
        run.send("\n")
        os.kill(devbox, signal.SIGWINCH)
        wait_until(lambda: status_of(command, "State") == "Z"
                   and not int(status_of(devbox, "ShdPnd"), 16) >> (signal.SIGWINCH - 1) & 1)
        # On one processor, and with devbox in no hurry, the init is gone before it is heard.
        for pid in init, devbox:
            os.sched_setaffinity(pid, [min(os.sched_getaffinity(0))])
        os.sched_setscheduler(devbox, os.SCHED_BATCH, os.sched_param(0))
        os.kill(init, signal.SIGCONT)
        assert run.wait() == 3
