"""The file guard's process, watched from outside: it announces nothing when its work is done."""

import contextlib
import os
import platform
import re
import time
from collections.abc import Iterator
from pathlib import Path

from harness import linux, wait_until
from harness.machine import GID, UID
from harness.process import children, process_status

# The calls behind poll(3), fresh or restarted, and their third argument when there is no time-out.
_ENDLESS_POLL = {"x86_64": (["7", "219"], "ffffffff"), "aarch64": (["73"], "0x0")}
_CLOCK_REALTIME_COARSE = 5


@contextlib.contextmanager
def _as_administrator() -> Iterator[None]:
    """The guard is closed to the world's user."""
    linux.create_files_as(os.getuid(), os.getgid())
    try:
        yield
    finally:
        linux.create_files_as(UID, GID)


def _sleeps_past_every_timer(task: Path) -> bool:
    """Only root may read the guard's calls. Others see whether a time-out wakes it."""
    def activity() -> list[str]:
        return re.findall(r"(?:State|ctxt_switches):\s(\w+)", (task / "status").read_text())
    before = activity()
    time.sleep(0.2)
    return before[0] == "S" and activity() == before


class Guard:
    """That of the run whose process is `devbox`, once the command has started."""

    def __init__(self, devbox: int) -> None:
        def find() -> int | None:
            for pid in children(devbox):
                with contextlib.suppress(OSError), _as_administrator():
                    if "/masks " in Path(f"/proc/{pid}/mounts").read_text():
                        return pid
            return None
        self.pid = wait_until(find, "the guard")

    def settle(self) -> None:
        """Returns once it has taken its first look, and dealt with every change so far."""
        wait_until(lambda: self._rests(self.pid), "the guard to settle")

    def await_lull(self) -> None:
        """Returns once a file that is born would be the user's, the sandbox being idle."""
        threads = list(map(int, os.listdir(f"/proc/{self.pid}/task")))
        wait_until(lambda: all(map(self._rests, threads)), "a lull")
        self.settle()
        # Files are stamped by a clock that lags by up to a tick.
        begun = time.time()
        wait_until(lambda: time.clock_gettime(_CLOCK_REALTIME_COARSE) > begun)

    def _rests(self, thread: int) -> bool:
        """An event wakes a thread before its cause returns, and pending work sets a time-out."""
        # The state comes first, since a thread that is being woken still shows its call.
        if process_status(thread)[0] != b"S":
            return False
        task = Path(f"/proc/{self.pid}/task/{thread}")
        if os.getuid() != 0:
            return _sleeps_past_every_timer(task) and not children(self.pid)
        with _as_administrator():
            call = (task / "syscall").read_text().split()
        numbers, timeout = _ENDLESS_POLL[platform.machine()]
        return call[0] in numbers and call[3].endswith(timeout)
