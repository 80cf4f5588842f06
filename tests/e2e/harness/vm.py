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
    return apt.unpack(PACKAGE, lambda run: re.findall(
        r"linux-image-\d\S+", run("apt-cache", "depends", PACKAGE))[:1])


def configure(world: World, backend: str = "vm", **settings: Any) -> Path:
    """Writes the user's config, in a world that has `install()` at `KERNEL`."""
    kernel, = KERNEL.glob("boot/vmlinuz-*")
    vm = {"kernel": str(kernel), "emulate": True, **settings}
    world.backend_settings = {"backend": backend, "vm": vm}
    return world.write(world.home / ".config/devbox/config.json",
                       json.dumps(world.backend_settings))
