"""Debian's packages, unpacked once for each user and never installed."""

import fcntl
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from .npm import CACHE

Apt = Callable[..., str]


def unpack(name: str, choose: Callable[[Apt], list[str]]) -> Path:
    """The tree of the packages that `choose` names. Needs the network only the first time."""
    tree = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                _download(Path(work), choose)
                for deb in list(Path(work).glob("*.deb")):
                    _run(Path(work), "dpkg-deb", "--extract", deb, "tree")
                Path(work, "tree").rename(tree)
    return tree


def _run(work: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=work, stdin=subprocess.DEVNULL, umask=0o022,
                          stdout=subprocess.PIPE, text=True, check=True).stdout


def _download(work: Path, choose: Callable[[Apt], list[str]]) -> None:
    options: list[str] = []

    def apt(program: str, *arguments: str) -> str:
        return _run(work, program, *options, *arguments)

    try:
        apt("apt-get", "-qq", "download", *choose(apt))
    except subprocess.CalledProcessError:
        # The machine's lists are empty or old. Any user can fetch a set of their own.
        (work / "lists/partial").mkdir(parents=True)
        options += ["-o", f"Dir::State::Lists={work}/lists", "-o", f"Dir::Cache={work}"]
        for deb in list(work.glob("*.deb")):
            deb.unlink()
        apt("apt-get", "-qq", "update")
        apt("apt-get", "-qq", "download", *choose(apt))
