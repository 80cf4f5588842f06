"""Does one file operation for each line of JSON that it reads, and prints what came of it."""

import ctypes
import errno
import fcntl
import hashlib
import json
import mmap
import os
import stat
import sys
from collections.abc import Callable
from typing import Any

slots: dict[int, int] = {}
libc = ctypes.CDLL(None, use_errno=True)


def describe(status: os.stat_result) -> list[int]:
    directory = stat.S_ISDIR(status.st_mode)
    return [status.st_mode, status.st_nlink, 0 if directory else status.st_size]


def digest(data: bytes) -> str:
    return f"{len(data)} {data[:12]!r} {hashlib.sha1(data).hexdigest()}"


def close(slot: int) -> None:
    if slot in slots:
        os.close(slots.pop(slot))


def open_as(slot: int, path: str, flags: int) -> None:
    close(slot)
    slots[slot] = os.open(path, flags, 0o644)


def save(path: str, mode: str, text: str) -> None:
    with open(path, mode) as file:
        file.write(text)


def load(path: str) -> str:
    with open(path, "rb") as file:
        return digest(file.read())


def rename(old: str, new: str, flags: int) -> None:
    if libc.renameat2(-100, old.encode(), -100, new.encode(), flags) < 0:
        raise OSError(ctypes.get_errno(), old)


def link_nameless(path: str, text: str) -> None:
    file = os.open(".", os.O_TMPFILE | os.O_RDWR, 0o600)
    try:
        os.write(file, text.encode())
        os.link(f"/proc/self/fd/{file}", path, src_dir_fd=file, follow_symlinks=True)
    finally:
        os.close(file)


def through_mapping(slot: int, offset: int, text: str) -> str:
    with open(f"/proc/self/fd/{slots[slot]}", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        before = digest(pages[:])
        start = offset % len(pages)
        pages[start:start + len(text)] = text.encode()[:len(pages) - start]
        pages.flush()
    return before


def set_time(path: str, seconds: int) -> int:
    os.utime(path, (seconds, seconds))
    return os.stat(path).st_mtime_ns


def try_lock(path: str) -> None:
    with open(path, "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(file, fcntl.LOCK_UN)


def copy(source: int, target: int, size: int) -> int:
    if os.path.sameopenfile(slots[source], slots[target]):
        return 0
    return os.copy_file_range(slots[source], slots[target], size, 0, 0)


def tree() -> list[Any]:
    paths = sorted(os.path.join(top, name) for top, directories, files in os.walk(".")
                   for name in directories + files)
    return [[path, describe(status := os.lstat(path)),
             load(path) if stat.S_ISREG(status.st_mode) else ""] for path in paths]


OPERATIONS: dict[str, Callable[..., Any]] = {
    "save": save, "load": load, "open": open_as, "close": close, "rename": rename, "tree": tree,
    "nameless": link_nameless, "map": through_mapping, "time": set_time, "try_lock": try_lock,
    "copy": copy, "mkdir": os.mkdir, "rmdir": os.rmdir, "unlink": os.unlink, "chmod": os.chmod,
    "symlink": os.symlink, "readlink": os.readlink, "truncate": os.truncate,
    "link": lambda old, new: os.link(old, new, follow_symlinks=False),
    "list": lambda path: sorted(os.listdir(path)),
    "stat": lambda path: describe(os.lstat(path)),
    "fstat": lambda slot: describe(os.fstat(slots[slot])),
    "write": lambda slot, at, text: os.pwrite(slots[slot], text.encode(), at),
    "read": lambda slot, at, size: digest(os.pread(slots[slot], size, at)),
    "ftruncate": lambda slot, size: os.ftruncate(slots[slot], size),
    "allocate": lambda slot, size: os.posix_fallocate(slots[slot], 0, size + 1),
    "sync": lambda slot: os.fsync(slots[slot]),
    "set_attribute": lambda path, text: os.setxattr(path, "user.note", text[:50].encode()),
    "get_attribute": lambda path: digest(os.getxattr(path, "user.note")),
    "remove_attribute": lambda path: os.removexattr(path, "user.note"),
    "attributes": os.listxattr,
}

if __name__ == "__main__":
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            outcome = OPERATIONS[name](*arguments)
        except OSError as error:
            outcome = errno.errorcode[error.errno]
        except (KeyError, ValueError) as error:
            outcome = type(error).__name__
        print(json.dumps(outcome), flush=True)
