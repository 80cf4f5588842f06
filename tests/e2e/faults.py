"""Things that go wrong on a machine: a disk fills, an allowance runs out, the clock is set."""

import contextlib
import errno
import os
import struct
import tempfile
from pathlib import Path

import pytest

from harness import World, linux
from harness.machine import GID, HOME, UID, bind

STATE = HOME / ".local/state/devbox"
SOURCES = {file.stem: file.read_text() for file in Path(__file__).parent.glob("programs/*.c")}


def project_state() -> Path:
    [state] = (STATE / "projects").iterdir()
    return state


class Disk:
    """A small file system of its own at `path`."""

    def __init__(self, path: Path) -> None:
        root = Path(tempfile.mkdtemp(dir="/tmp"))
        linux.mount("tmpfs", root, "tmpfs", options="size=4m")
        (root / "files").mkdir()
        bind(root / "files", path)
        self._ballast = root / "ballast"

    def fill(self, leave: int = 0) -> None:
        """Takes all the room but `leave` pages."""
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            self._ballast.write_bytes(bytes(5 << 20))
        size = self._ballast.stat().st_size
        os.truncate(self._ballast, size - leave * os.sysconf("SC_PAGESIZE"))

    def free(self) -> None:
        self._ballast.unlink()


def preloading(world: World, name: str) -> list[str]:
    """A prefix that loads a library of programs/. Assignments to variables may follow it."""
    library = f"/tmp/{name}.so"
    world.run("cc", "-shared", "-fPIC", "-o", library, "-xc", "-", input=SOURCES[name], check=True)
    # The loader would drop it from the environment of the program that changes the user.
    return ["env", f"LD_PRELOAD={library}",
            f"ASAN_OPTIONS={world.env.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"]


class Clock:
    """The clock of the commands behind `prefix`. Files and the sandbox keep the true time.

    `slowness` multiplies their time limits, for a test whose steps have to fit into a short one.
    """

    def __init__(self, world: World, days: float = 0, slowness: int = 1) -> None:
        self._file, self._slowness = world.write("/tmp/clock", ""), slowness
        self.set(days)
        self.prefix = [*preloading(world, "shifted_clock"), f"CLOCK_SHIFTS={self._file}"]

    def set(self, days: float = 0, timer_minutes: int = 0) -> None:
        """Both count from the true time."""
        with self._file.open("r+b") as file:
            file.write(struct.pack("qqq", int(days * 86400), timer_minutes * 60, self._slowness))


def with_limit(name: str, value: int) -> list[str]:
    """A prefix that lowers one of /proc/sys/user, in a user namespace of the command's own."""
    return ["unshare", "-Ur", "sh", "-c", f'echo {value} > /proc/sys/user/{name} && exec "$@"',
            "sh", "unshare", f"--map-user={UID}", f"--map-group={GID}"]


def kill(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
