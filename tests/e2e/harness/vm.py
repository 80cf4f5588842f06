"""Debian's kernel for `--backend vm`, unpacked once for each user and never installed."""

import fcntl
import functools
import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .npm import CACHE
from .world import World

PACKAGE = "linux-image-cloud-amd64"
KERNEL = Path("/usr/local/kernel")


@functools.cache
def install() -> Path:
    """The package's tree. Needs the network only the first time."""
    tree = CACHE / PACKAGE
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "kernel.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                def run(*command: str | Path) -> str:
                    return subprocess.run(command, cwd=work, stdin=subprocess.DEVNULL, umask=0o022,
                                          stdout=subprocess.PIPE, text=True, check=True).stdout

                current = re.findall(r"linux-image-\d\S+", run("apt-cache", "depends", PACKAGE))[0]
                run("apt-get", "-qq", "download", current)
                run("dpkg-deb", "--extract", *Path(work).glob("*.deb"), "tree")
                Path(work, "tree").rename(tree)
    return tree


def configure(world: World, backend: str = "vm", **settings: Any) -> Path:
    """Writes the user's config, in a world that has `install()` at `KERNEL`."""
    kernel, = KERNEL.glob("boot/vmlinuz-*")
    vm = {"kernel": str(kernel), "emulate": True, **settings}
    world.backend_settings = {"backend": backend, "vm": vm}
    return world.write(world.home / ".config/devbox/config.json",
                       json.dumps(world.backend_settings))
