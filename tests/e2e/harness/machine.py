"""The files of a world: its own /etc, /home, /run, /tmp and /usr/local, all in memory."""

import os
import stat
from pathlib import Path

from . import linux

REPOSITORY = Path(__file__).resolve().parents[3]
USER = "tester"
HOME = Path("/home") / USER
UID, GID = (23456, 23456) if os.getuid() == 0 else (os.getuid(), os.getgid())
RUNTIME = Path(f"/run/user/{UID}")
BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
PROGRAMS = Path("/usr/local/bin")
NODE_MODULES = Path("/usr/local/lib/node_modules")
_PRIVATE = {"/home": "755", "/run": "755", "/tmp": "1777", "/usr/local": "755"}


def bind(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        target.mkdir(exist_ok=True)
    elif not target.exists():
        target.touch()
    linux.mount(source, target, flags=linux.MS_BIND | linux.MS_REC)


def build(shared: dict[Path, Path], resolver: str, authority: str) -> None:
    """Lays the machine out in the calling thread's mount namespace.

    `shared` maps a path in the world to the real file or directory that appears there.
    """
    if any(REPOSITORY.is_relative_to(directory) for directory in _PRIVATE):
        shared = {REPOSITORY: REPOSITORY, **shared}
    # A source may lie below a directory that is about to be covered.
    sources = {target: os.open(source, os.O_PATH) for target, source in shared.items()}
    for directory, mode in _PRIVATE.items():
        linux.mount("tmpfs", directory, "tmpfs", options=f"mode={mode}")
    for target, descriptor in sources.items():
        bind(Path(f"/proc/self/fd/{descriptor}"), target)
        os.close(descriptor)
    # The links that `npm install --global` makes.
    for link in (NODE_MODULES / ".bin").iterdir():
        (PROGRAMS / link.name).symlink_to(os.path.relpath(link.resolve(), PROGRAMS))
    for private in HOME, RUNTIME:
        private.mkdir(parents=True, exist_ok=True)
        private.chmod(0o700)
        os.chown(private, UID, GID)
    _overlay_etc({
        "resolv.conf": f"nameserver {resolver}\noptions attempts:1 timeout:30\n",
        "hosts": "127.0.0.1 localhost\n::1 localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "passwd": _with_entry("passwd", f"{USER}:x:{UID}:{GID}::{HOME}:/bin/bash"),
        "group": _with_entry("group", f"{USER}:x:{GID}:"),
        str(BUNDLE.relative_to("/etc")): BUNDLE.read_text() + authority,
    })
    _blank_mirror_settings()
    if os.getuid() == 0:
        _add_desktop_devices()


def _with_entry(database: str, entry: str) -> str:
    return f"{entry}\n{Path('/etc', database).read_text()}"


def _overlay_etc(files: dict[str, str]) -> None:
    upper, work = Path("/run/world/etc"), Path("/run/world/work")
    work.mkdir(parents=True)
    for name, text in files.items():
        (upper / name).parent.mkdir(parents=True, exist_ok=True)
        (upper / name).write_text(text)
    linux.mount("overlay", "/etc", "overlay",
                options=f"lowerdir=/etc,upperdir={upper},workdir={work},userxattr")


def _blank_mirror_settings() -> None:
    """Package managers behave as installed, whichever mirrors the real machine uses."""
    empty = Path("/run/world/empty")
    empty.touch()
    for settings in map(Path, ("/etc/npmrc", "/usr/etc/npmrc", "/etc/pip.conf")):
        if settings.exists():
            bind(empty, settings)


def _add_desktop_devices() -> None:
    """A desktop lets everyone open these; on a build machine they are often root's alone."""
    for target in Path("/dev/net/tun"), Path("/dev/fuse"):
        if target.exists():
            node = Path("/run/world") / target.name
            os.mknod(node, stat.S_IFCHR, target.stat().st_rdev)
            node.chmod(0o666)
            bind(node, target)
