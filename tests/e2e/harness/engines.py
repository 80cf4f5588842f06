"""A world with podman and Docker, whose user has subordinate ids."""

import fcntl
import subprocess
import tempfile
from pathlib import Path

from . import conda, machine
from .npm import CACHE
from .world import World

PREFIX = Path("/usr/local/lib/podman-5")


def install_dockerd() -> Path:
    """Debian's packages, unpacked and not installed, so that no daemon starts on this machine."""
    root = CACHE / "dockerd"
    with open(CACHE / "dockerd.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                subprocess.run(["apt-get", "-qq", "download", "docker.io", "containerd", "runc",
                                "rootlesskit"], cwd=scratch, check=True)
                for deb in list(Path(scratch).glob("*.deb")):
                    subprocess.run(["dpkg-deb", "--extract", deb, "root"], cwd=scratch, check=True)
                Path(scratch, "root").rename(root)
    return root


def world_with_podman(shared: dict[Path, Path] = {}) -> World:
    world = World({PREFIX: conda.install_podman(), **shared})
    for name in "podman", "docker":
        (machine.PROGRAMS / name).symlink_to(PREFIX / "bin" / name)
    plugins = Path("/usr/local/lib/docker/cli-plugins")
    plugins.mkdir(parents=True)
    for name in "docker-compose", "docker-buildx":
        (plugins / name).symlink_to(PREFIX / "bin" / name)
    set_subordinate_ids(f"{machine.USER}:300000:65536\n")
    return world


def set_subordinate_ids(lines: str) -> None:
    """For the world alone, whose /etc is private."""
    for name in "subuid", "subgid":
        file = Path("/etc", name)
        file.unlink(missing_ok=True)
        file.write_text(lines)
