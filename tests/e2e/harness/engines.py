"""A world with podman and Docker, whose user has subordinate ids."""

import os
from pathlib import Path

from . import apt, conda, machine
from .world import World

PREFIX = Path("/usr/local/lib/podman-5")


def install_dockerd() -> Path:
    """Debian's packages, unpacked and not installed, so that no daemon starts on this machine."""
    return apt.unpack("dockerd", lambda _: ["docker.io", "containerd", "runc", "rootlesskit"])


def world_with_podman(shared: dict[Path, Path] = {}) -> World:
    assert os.getuid() == 0, "run these tests as root, who alone can give subordinate ids"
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
