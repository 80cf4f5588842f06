"""A world with podman and Docker's clients, whose user has subordinate ids."""

from pathlib import Path

from . import conda, machine
from .world import World

PREFIX = Path("/usr/local/lib/podman-5")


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
