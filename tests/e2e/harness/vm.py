"""Debian's kernel for `--backend vm`, unpacked once for each user and never installed."""

import functools
import json
import re
from pathlib import Path
from typing import Any

from . import apt
from .world import World

PACKAGE = "linux-image-cloud-amd64"
KERNEL = Path("/usr/local/kernel")


@functools.cache
def install() -> Path:
    """The package's tree. Needs the network only the first time."""
    def choose(run: apt.Apt) -> list[str]:
        package = re.findall(r"linux-image-\d\S+", run("apt-cache", "depends", PACKAGE))[0]
        # After Debian 13 its files are in packages of their own.
        return [package, *re.findall(r"Depends: (linux-(?:base|binary|modules)-\d\S+)",
                                     run("apt-cache", "depends", package))]
    return apt.unpack(PACKAGE, choose)


def image() -> Path:
    """The kernel's file, in a world that has `install()` at `KERNEL`."""
    return [*KERNEL.glob("boot/vmlinuz-*"), *KERNEL.glob("usr/lib/modules/*/vmlinuz")][0]


def configure(world: World, backend: str = "vm", **settings: Any) -> Path:
    """Writes the user's config, in a world that has `install()` at `KERNEL`."""
    vm = {"kernel": str(image()), "emulate": True, **settings}
    world.backend_settings = {"backend": backend, "vm": vm}
    return world.write(world.home / ".config/devbox/config.json",
                       json.dumps(world.backend_settings))
