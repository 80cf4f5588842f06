"""Waiting for, listing and ending the processes that tests start."""

import collections
import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, TypeVar

TIMEOUT = float(os.environ.get("DEVBOX_TEST_TIMEOUT", 120))
T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str = "a condition") -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


class Process:
    """A command in the background. `stdout` and `stderr` hold what it has printed so far."""

    def __init__(self, popen: "subprocess.Popen[bytes]") -> None:
        self.popen = popen
        self.pid = popen.pid
        self._output = bytearray(), bytearray()
        self._readers = [threading.Thread(target=_collect, args=pair, daemon=True)
                         for pair in zip((popen.stdout, popen.stderr), self._output)]
        for reader in self._readers:
            reader.start()

    @property
    def stdout(self) -> str:
        return self._output[0].decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._output[1].decode(errors="replace")

    def wait_for(self, text: str) -> None:
        """Returns once `text` has appeared on either stream, and fails if it no longer can."""
        def seen() -> bool:
            ended = not any(reader.is_alive() for reader in self._readers)
            found = text in self.stdout or text in self.stderr
            assert found or not ended, f"ended without {text!r}:\n{self.stdout}{self.stderr}"
            return found
        wait_until(seen, repr(text))

    def send(self, text: str) -> None:
        assert self.popen.stdin
        self.popen.stdin.write(text.encode())
        self.popen.stdin.flush()

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait(self) -> int:
        """Closes its input, and returns its exit code once its output is complete."""
        assert self.popen.stdin
        with contextlib.suppress(BrokenPipeError):
            self.popen.stdin.close()
        code = self.popen.wait(TIMEOUT)
        for reader in self._readers:
            reader.join(TIMEOUT)
        return code


def _collect(stream: IO[bytes], into: bytearray) -> None:
    with stream:
        while data := os.read(stream.fileno(), 1 << 16):
            into += data


def process_status(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat that follow the name: state, parent and so on."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def _family() -> dict[int, list[int]]:
    """The children of each process, the ended but unreaped ones too."""
    family = collections.defaultdict(list)
    for entry in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            family[int(process_status(entry)[1])].append(entry)
    return family


def children(pid: int) -> list[int]:
    return _family()[pid]


def _has_ended(pid: int) -> bool:
    """Its descriptors, and so its locks, last until the last of its threads has gone."""
    status = process_status(pid)
    return status[0] in b"ZX" and int(status[17]) <= 1


def descendants(pid: int) -> dict[int, list[str]]:
    """The arguments of each process below `pid` that has not ended: [""] in an exec or an exit."""
    family, found, pending = _family(), {}, [pid]
    while pending:
        for child in family[pending.pop()]:
            pending.append(child)
            with contextlib.suppress(OSError):
                arguments = Path(f"/proc/{child}/cmdline").read_bytes()
                if arguments or not _has_ended(child):
                    found[child] = os.fsdecode(arguments).rstrip("\0").split("\0")
    return found


def named_child(devbox: int, name: str) -> int:
    """A helper of the run whose process is `devbox`."""
    def find() -> int | None:
        for pid in children(devbox):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text() == name + "\n":
                    return pid
        return None
    return wait_until(find, name)


def proxy_pid(devbox: int) -> int:
    return named_child(devbox, "devbox-proxy")


def peak_mebibytes(devbox: int) -> float:
    """The most memory that a run's devbox and its proxy have had, added up."""
    texts = [Path(f"/proc/{pid}/status").read_text() for pid in (devbox, proxy_pid(devbox))]
    return sum(int(text.split("VmHWM:")[1].split()[0]) for text in texts) / 1024


def end_descendants() -> None:
    """Relies on linux.adopt_orphans: the children of each round's victims are the next round's."""
    while victims := children(os.getpid()):
        for pid in victims:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        # Any order: the first process of a pid namespace ends only after the others are reaped.
        with contextlib.suppress(ChildProcessError):
            os.wait()
