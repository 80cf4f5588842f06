"""What a world adds when the binary under test is built with a sanitizer."""

import contextlib
import functools
import os
import re
import signal
import threading
from pathlib import Path

from . import process

REPORTS = Path("/run/world/reports")
MOST_BYTES = 3 << 30


@functools.cache
def is_sanitized(binary: Path) -> bool:
    content = binary.read_bytes() if binary.exists() else b""
    return b"__asan_init" in content or b"__tsan_init" in content


def take_reports() -> list[str]:
    """Not the file that a proxy opens in advance, nor the remarks of a killed leak search."""
    texts = {file: file.read_text(errors="replace") for file in REPORTS.glob("*")}
    found = [file for file, text in texts.items() if re.search("Sanitizer|runtime error", text)]
    for file in found:
        file.unlink()
    return [texts[file] for file in found]


class Watch:
    """Collects the reports of every process, also of those that have no stderr or whose status no
    test looks at. It ends a process that outgrows the machine: the sanitizers' own limit does not
    pass to a fork."""

    env = {f"{name}_OPTIONS": f"log_path={REPORTS}/report" for name in ("ASAN", "UBSAN", "TSAN")}

    def __init__(self) -> None:
        REPORTS.mkdir()
        REPORTS.chmod(0o777)
        self._overgrown: list[str] = []
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._bound_memory, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._over.set()
        self._thread.join()
        found = take_reports() + self._overgrown
        assert not found, "\n".join(found)

    def _bound_memory(self) -> None:
        while not self._over.wait(1):
            for pid, words in process.descendants(os.getpid()).items():
                with contextlib.suppress(OSError):
                    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
                    if pages * os.sysconf("SC_PAGE_SIZE") > MOST_BYTES:
                        self._overgrown.append(f"{words} took more than {MOST_BYTES} bytes")
                        os.kill(pid, signal.SIGKILL)
