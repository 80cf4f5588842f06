"""The system calls that Python's os module lacks. Each acts on the calling thread alone."""

import ctypes
import os
from pathlib import Path

CLONE_FS = 0x200
CLONE_NEWNS = 0x20000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000

_PR_SET_SECUREBITS = 28
_PR_SET_CHILD_SUBREAPER = 36
_PR_CAP_AMBIENT = 47
_PR_CAP_AMBIENT_RAISE = 2
_SECBIT_NO_SETUID_FIXUP = 4
_CAP_SYS_ADMIN = 21
_CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def _prctl(option: int, first: int, second: int = 0) -> None:
    _check(_libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))), "prctl")


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "unshare")


def open_namespace(kind: str) -> int:
    return os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY)


def enter_namespace(descriptor: int) -> None:
    _check(_libc.setns(descriptor, 0), "setns")


def mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0,
          options: str = "") -> None:
    result = _libc.mount(os.fsencode(source), os.fsencode(target), kind.encode(),
                         ctypes.c_ulong(flags), options.encode())
    _check(result, f"mount {target}")


def adopt_orphans() -> None:
    """Keeps every process that this one starts, however indirectly, among its descendants."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def create_files_as(uid: int, gid: int) -> None:
    """Sets the owner of new files, pipes and terminals, without giving up any privilege."""
    _prctl(_PR_SET_SECUREBITS, _SECBIT_NO_SETUID_FIXUP)
    _libc.setfsgid(gid)
    _libc.setfsuid(uid)
    _prctl(_PR_SET_SECUREBITS, 0)


def _capabilities() -> tuple[ctypes.Array[ctypes.c_uint32], ctypes.Array[ctypes.c_uint32]]:
    """capget's header, and its data: effective, permitted and inheritable, low words first."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    data = (ctypes.c_uint32 * 6)()
    _check(_libc.capget(header, data), "capget")
    return header, data


def is_administrator() -> bool:
    return bool(_capabilities()[1][0] >> _CAP_SYS_ADMIN & 1)


def become_administrator() -> None:
    """Enters a user namespace with the same uid, and hands its capabilities on to children."""
    uid, gid = os.getuid(), os.getgid()
    unshare(CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    header, data = _capabilities()
    data[2] = data[1]
    _check(_libc.capset(header, data), "capset")
    for capability in range(32):
        _prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, capability)
